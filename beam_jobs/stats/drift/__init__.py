"""How far two sets of rows differ."""
