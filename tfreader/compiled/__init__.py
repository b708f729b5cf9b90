"""The engine that is made of NumPy and compiled kernels: fetch, decode, mix, batch.

A lane's window is one *load*. One call of a kernel decodes its blocks into *rows* of a fixed size,
which hold each feature in its final form, and shuffles their addresses. Batches are gathered from
those. What has no fixed size lies in the load's *heap*, and the row holds its address.
"""
