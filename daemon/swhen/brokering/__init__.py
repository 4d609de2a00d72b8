"""Choosing among queues and plans, from forecasts alone. It needs no model."""
