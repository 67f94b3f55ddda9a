"""Transition logs.

The modules of this folder write and read robomdp's own format, and import none of its subfolders:

- `pooling` reads several log files as one.
- `importers` opens other programs' formats as tables.
- `tables` turns such tables into transitions.
- `sources` opens either kind as a `dataset.Dataset`, for estimation.
"""
