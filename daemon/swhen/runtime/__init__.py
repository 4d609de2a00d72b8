"""Predicting how long a job will run."""
