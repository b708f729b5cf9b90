"""The compiled engine's batches, as each framework takes them."""
