"""Fitting a discretizer to the data: bin edges, automatic bins and clusters."""
