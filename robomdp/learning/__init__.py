"""Learning a policy from the robot's own logs."""
