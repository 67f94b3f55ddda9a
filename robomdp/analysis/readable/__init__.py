"""Cells, actions and policies in words that a person can read."""
