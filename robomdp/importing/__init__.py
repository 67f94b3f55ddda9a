"""Turning a robot's bag into a log, as if robomdp had run that robot."""
