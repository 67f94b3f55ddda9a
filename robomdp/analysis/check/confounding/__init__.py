"""The confounding test of `check`. docs/methods/confounding.md gives the formulas."""
