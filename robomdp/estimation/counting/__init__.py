"""From rows of cells to counts of transitions."""
