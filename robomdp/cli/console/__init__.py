"""What the commands share at the terminal: output, progress, keys and Ctrl-C."""
