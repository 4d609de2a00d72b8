"""The daemon's cached copy of Slurm's queue."""
