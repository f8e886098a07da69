"""What is known of a column before its cells are seen: from the user, and from a model's training."""

from dataclasses import dataclass
from typing import Any

from spark_impute.etl.config import CsvOptions, values_for


@dataclass(frozen=True)
class Hints:
    """The user's word comes first. Tokens are in lower case, apart from those met in training."""

    missing: frozenset[str]
    keep: frozenset[str]
    type: str | None
    type_is_learned: bool
    date_format: str | None
    learned_mark: str | None
    learned_tokens: dict[str, bool]  # whether each was missing

    @property
    def is_dated(self) -> bool:
        """Whether the column is known to hold dates, so that 20240115 is no number."""
        return self.type in ("date", "timestamp")


def hints_for(name: str, options: CsvOptions, missing: Any, learned: dict[str, Any]) -> Hints:
    """The hints for a column. ``learned`` is what a model's training record says of it."""
    declared = [*values_for(missing, name), *learned.get("missing", [])]
    return Hints(
        missing=frozenset(str(token).strip().lower() for token in declared),
        keep=frozenset(token.lower() for token in values_for(options.keep, name)),
        type=options.types.get(name) or learned.get("cell_type"),
        type_is_learned=name not in options.types,
        date_format=options.date_format or learned.get("date_format"),
        learned_mark=learned.get("decimal"),
        learned_tokens=learned.get("tokens", {}),
    )
