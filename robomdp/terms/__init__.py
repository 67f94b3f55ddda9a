"""The parts of observations, rewards and endings. Each names the channels that it needs."""
