"""Signals at different rates: topics, sparse columns and separate files, aligned by time.

A `Recording` gives the `Signal`s that a `Selection` names. An `Alignment` samples them at even
times, and an `AlignedTable` hands the result to the code that reads any time series.
"""
