"""Recording the code that jobs are submitted with and run, comparing records, and running from one."""
