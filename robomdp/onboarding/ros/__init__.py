"""Reading files that were written for ROS, with no ROS installed."""
