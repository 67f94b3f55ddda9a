"""A real robot's pose, from a camera and printed tags or from the user's own function."""
