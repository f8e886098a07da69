"""Spark writes to a path as it stands, but reads it as a pattern."""

import re

_GLOB = re.compile(r"[*?\[\]{}]")


def is_pattern(path: str) -> bool:
    """Whether `path` has a wildcard."""
    return bool(_GLOB.search(path))


def literal_pattern(path: str) -> str:
    """The pattern that matches `path` alone."""
    return _GLOB.sub(r"\\\g<0>", path)
