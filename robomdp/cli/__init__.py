"""Argument parsing and printing. Commands import the library late, so that `--help` is quick."""
