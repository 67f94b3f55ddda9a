"""The generated reference pages. Each page is a function that yields blocks of Markdown.

They are made from our own source text and declarations, never from how a library prints them, so
they are the same on every machine.
"""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
