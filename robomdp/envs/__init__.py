"""The Gymnasium environments, and opening a local or remote robot by name."""
