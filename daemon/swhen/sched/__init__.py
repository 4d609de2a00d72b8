"""A simulated scheduler: the event loop and EASY backfill."""
