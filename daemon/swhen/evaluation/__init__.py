"""Backtests, the scheduler simulator and synthetic workloads."""
