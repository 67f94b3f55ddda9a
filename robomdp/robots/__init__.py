"""Everything that has joints: the Robot seam, its engines and drivers, kinematics and sensing."""
