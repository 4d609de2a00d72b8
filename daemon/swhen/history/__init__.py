"""Readers of job logs, and the SQLite store that keeps what they read."""
