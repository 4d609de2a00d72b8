"""Checking an installation. Nothing here changes anything, and each fault comes with its fix."""
