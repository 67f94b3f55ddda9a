"""Results as text, figures and self-contained pages."""
