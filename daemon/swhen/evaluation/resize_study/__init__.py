"""Studies of malleability: one user's jobs, run in several ways among users sampled from a log."""
