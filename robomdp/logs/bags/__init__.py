"""Files of messages on topics: ROS 1 bags, ROS 2 bags and MCAP."""
