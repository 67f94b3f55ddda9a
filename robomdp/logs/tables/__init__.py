"""Turning a table that an importer has opened into transitions.

`roles` finds what the columns mean, and `clocks` finds those that tell the time. `reader` turns
the rows into transitions, with `series` for a time series and `counts` for a table of counts.
`dataset` pools several tables, which must share the step length that `period` finds.
"""
