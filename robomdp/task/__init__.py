"""The decision process on top of a robot: states, actions, rewards, endings and episodes."""
