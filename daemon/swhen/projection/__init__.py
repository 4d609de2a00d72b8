"""The live queue, rolled forward through the scheduler model: when each job starts, and why."""
