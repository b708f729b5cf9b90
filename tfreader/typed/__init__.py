"""Blocks of either layout as Arrow arrays, with their stored types and missing values.

`to_arrow`, `tfshards head` and `ingest` share it. It opens no shard: they bring it the bytes.
"""
