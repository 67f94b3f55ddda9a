"""How far an estimated model can be trusted."""
