"""A private, real Slurm cluster on loopback."""
