"""Calibrated odds on when a Slurm job will start."""

__version__ = "0.1.0"
