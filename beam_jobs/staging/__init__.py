"""From chunks of any source to typed, permuted blocks in temporary files."""
