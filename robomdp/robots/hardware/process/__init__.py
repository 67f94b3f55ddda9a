"""The device process: a small process that owns the port, and lowers the robot on every way out.

`parent` is the program's side. `__main__`, `loop` and `safety` run in the device process.
"""
