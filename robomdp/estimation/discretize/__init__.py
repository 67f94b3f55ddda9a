"""From continuous states and actions to cells."""
