"""The device process: it owns the port, and lowers the robot however the program ends.

`parent` is the program's side. `__main__`, `loop` and `safety` run in the device process.
"""
