"""The confounding test of `check`."""
