"""Where two logs differ, beyond sampling noise."""
