"""The Python client of the daemon. Imports none of the model stack."""
