"""Simulated robots: what all physics engines share, and each engine."""
