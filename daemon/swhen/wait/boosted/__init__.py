"""Boosted trees that give the hazard of starting: see docs/wait-models.md."""
