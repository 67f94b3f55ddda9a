"""Running a task on robots: worlds, episodes and their observers."""
