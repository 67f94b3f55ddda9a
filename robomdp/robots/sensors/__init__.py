"""Sensors, which add channels to those of a robot."""
