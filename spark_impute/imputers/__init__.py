"""One file per method: what it learns and what a fill is."""
