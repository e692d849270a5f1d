"""Jobs, resources and the rules that place them. Pure: no clock, files, threads or processes."""
