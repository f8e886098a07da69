"""Delimited text, read as people save it and written back as they typed it.

``syntax``, ``layout``, ``census``, ``columns`` and ``styles`` know nothing of Spark; ``reader``
and ``writer`` run them on the executors.
"""
