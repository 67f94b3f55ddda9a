"""What runs on the board, in MicroPython. The host shares its codec.

See docs/reference/protocol.md.
"""
