"""The mathematics, on numpy and pyarrow alone.

These modules travel to executors by value, so they import nothing from the rest of the package, and their
summaries and models are plain data: dicts, lists, strings, numbers and arrays.
"""
