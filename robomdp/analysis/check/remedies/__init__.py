"""Trying other options of `estimate` and `solve` when a binned model cannot be trusted."""
