"""`estimate(smooth=True)`: a finite MDP on logged points, by local regression."""
