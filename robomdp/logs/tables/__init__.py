"""Turning a table that an importer has opened into transitions. `dataset` runs the pipeline:

1. Name the columns: `roles`, `clocks` and `period`.
2. Read and parse the rows: `reader`.
3. Pair them: `series` for a time series, which `resampling` aligns to a period, and `transitions`
   for rows that hold their own next state.

`robomdp.estimation` then bins and counts them.
"""
