"""GPUs, real and simulated: what they report, and whose use it is."""
