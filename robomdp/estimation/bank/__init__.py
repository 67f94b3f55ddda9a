"""A policy that keeps a belief over the robot's condition, and acts on it."""
