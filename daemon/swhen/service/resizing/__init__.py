"""Carrying out a resize policy on a live cluster."""
