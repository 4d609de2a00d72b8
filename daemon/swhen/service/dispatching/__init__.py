"""Carrying out the dispatch policy on a live cluster."""
