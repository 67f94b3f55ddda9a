"""Tools for setting a robot up: doctor, calibration and flashing. None runs during a walk."""
