"""Every call to Slurm."""
