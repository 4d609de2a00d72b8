"""A log replayed on the scheduler model, on one site or several. See docs/what-if.md."""
