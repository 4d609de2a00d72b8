"""A simulated cluster, and logs replayed through it under each policy. See docs/replay.md."""
