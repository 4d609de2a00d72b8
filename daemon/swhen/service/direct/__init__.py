"""Answers with no daemon: its queue and handlers, in the caller's own process."""
