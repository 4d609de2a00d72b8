"""Scoring the models on a log, forward in time."""
