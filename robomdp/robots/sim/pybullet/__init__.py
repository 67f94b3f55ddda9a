"""The pybullet engine."""
