"""The root error, the warning, and the record of a fit's exceptions."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple


class ImputeError(ValueError):
    """A mistake in the data or the settings. The message names the cause and the remedy."""


class ImputeWarning(UserWarning):
    """Some gaps will stay unfilled, or a fit did not end as asked."""


class Event(NamedTuple):
    """Something that a fit left out, pooled or replaced by a fallback."""

    column: str
    kind: str
    message: str


def nearest(name: str, valid: Iterable[str]) -> str:
    """A sentence that suggests the valid name closest to `name`, or nothing."""
    by_lower = {option.lower(): option for option in valid}
    close = get_close_matches(name.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]!r}?" if close else ""
