"""The child processes that do whatever is slow or may hang."""
