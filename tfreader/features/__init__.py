"""From a reader's options to its recipe."""
