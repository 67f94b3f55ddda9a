"""Limits on a real robot's distance, area and speed, and on the age of an operator's input."""
