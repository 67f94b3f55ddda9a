"""What can be said about estimated models: `check` and `compare`."""
