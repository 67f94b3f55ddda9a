"""Everything that has joints: the `Robot` interface, bodies, sensors, simulators and hardware."""
