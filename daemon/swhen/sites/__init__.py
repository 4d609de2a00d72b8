"""Site files as the scheduler model takes them, and written from a cluster or a log."""
