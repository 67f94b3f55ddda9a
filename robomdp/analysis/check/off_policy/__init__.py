"""Off-policy evaluation: what a given policy would earn, from a log of another policy."""
