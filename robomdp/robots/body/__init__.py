"""A legged body: its URDF and its kinematics."""
