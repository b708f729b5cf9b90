"""From staged blocks to a committed dataset: plan, deal, write and commit."""
