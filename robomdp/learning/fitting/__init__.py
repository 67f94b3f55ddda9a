"""Fitting the simulator to a log."""
