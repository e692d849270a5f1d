"""Where jobs run: this machine or a Slurm cluster, behind one protocol."""
