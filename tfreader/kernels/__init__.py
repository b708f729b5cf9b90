"""Compiled code that the jobs share with the reader."""
