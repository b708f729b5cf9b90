"""Delimited text: sniffing it, cutting it anywhere, and dividing it into cells."""
