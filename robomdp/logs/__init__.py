"""Transition logs: writing them, reading them, and other people's formats."""
