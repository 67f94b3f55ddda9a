"""`solve(safe=True)`: improving on the logger where the data supports it."""
