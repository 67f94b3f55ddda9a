"""Episodes on many processes, and episodes and counting on a Ray cluster."""
