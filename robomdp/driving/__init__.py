"""An operator steers a robot: their input devices, and the loop that follows them."""
