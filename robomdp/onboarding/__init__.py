"""`robomdp init`: from a description of a robot to a config with which it stands and walks.

`init.py` runs the stages in this order: `sources`, `urdf_import`, `morphology`, `repair`, `stance`,
`scaling` and `servos`, `gait_choice`, and then `urdf_export` and `config_writer`.
"""
