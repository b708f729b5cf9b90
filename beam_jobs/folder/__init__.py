"""A job's claim on its output: names, markers, receipts and clean-up."""
