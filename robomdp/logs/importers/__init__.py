"""Other people's tables, read as transitions.

`text`, `binary` and `rl_datasets` open a format as a `table`, which is read `chunk` by chunk.
From the user's `layout`, `roles` finds what its columns mean and `clocks` which tell the time.
`reader` turns its chunks into transitions, through `series` if it is a time series or `counted` if
it holds counts. `dataset` pools several tables, at the period that `timing` finds.
"""
