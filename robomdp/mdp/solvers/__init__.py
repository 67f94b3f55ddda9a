"""The algorithms behind `solve` and `evaluate`. They work on arrays, with no labels."""
