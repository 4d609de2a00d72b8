"""Wait models, their training and their calibration."""
