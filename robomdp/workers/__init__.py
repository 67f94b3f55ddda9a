"""Running episodes on several processes, and running episodes or counting on a Ray cluster."""
