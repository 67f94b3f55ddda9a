"""Reading several log files as one: each robot apart, and each episode once."""
