"""Decode the blocks of either layout, a feature at a time. Any bytes may come: all are checked.

`load` fetches a block and finds its keys. `column` then gives one feature as *levels*: one for
each depth of its lists, and one for its values. A string is a *span*: its offset in the block in
the low 32 bits, and its size above them.
"""
