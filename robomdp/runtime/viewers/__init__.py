"""Showing a robot: its poses from the channels of its steps, videos, and the link to the page."""
