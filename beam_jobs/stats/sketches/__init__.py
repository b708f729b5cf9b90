"""Summaries of bounded size that merge."""
