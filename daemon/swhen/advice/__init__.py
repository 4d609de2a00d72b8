"""Why a job waits, what to ask for instead, and which queue or plan to choose."""
