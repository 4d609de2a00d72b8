"""Placing and ordering jobs by weighted shortest processing time. See docs/scheduler.md."""
