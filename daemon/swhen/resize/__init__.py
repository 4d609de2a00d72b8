"""Resize policies: what a malleable job is told at a synchronisation point."""
