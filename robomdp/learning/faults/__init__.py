"""The bank of conditions: what each step shows and does on a sound robot, and on a damaged one."""
