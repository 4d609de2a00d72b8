"""The scheduler model in plain Python. It is the specification, which the C must equal."""
