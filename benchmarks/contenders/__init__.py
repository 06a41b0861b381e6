"""Each library's way of doing the timed jobs, one module a library.

A function here runs in a process of its own and returns `seconds` and, where it applies, `rmse`.
The peers are imported inside the functions, because only their own environment has them.
"""
