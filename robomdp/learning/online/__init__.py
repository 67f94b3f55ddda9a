"""The model-based learner that `learn` runs while it collects steps."""
