"""From transitions to tables: discretizers, counts, the empirical model, policies and checks."""
