"""The conditions under which a result may be published."""

from collections.abc import Iterable, Iterator
from typing import Any

from spark_impute.etl.config import EVERY_COLUMN, Checks, Job, by_column
from spark_impute.etl.counts import Counts
from spark_impute.etl.errors import CheckFailed, require_columns


def require_checked_columns(checks: Checks, columns: list[str]) -> None:
    """Refuse a check on a column that does not exist, since it could never fail."""
    require_columns(checks.no_gaps if isinstance(checks.no_gaps, list) else [], columns, "checks.no_gaps")
    for key in ("max_imputed", "max_drift"):
        require_columns(by_column(getattr(checks, key)).keys() - {EVERY_COLUMN}, columns, f"checks.{key}")


def replaced_by(job: Job) -> list[str]:
    """The columns whose values decide which partitions are replaced."""
    return job.sink.partition_by if job.sink and job.sink.mode == "replace_partitions" else []


def enforce(job: Job, counts: Counts, trained_rates: dict[str, float]) -> None:
    """Raise :class:`CheckFailed`, listing every check that ``counts`` breaks."""
    failures = list(_failures(job.checks, counts, trained_rates))
    failures += [
        f"sink.partition_by: {counts.columns[name].filled:,} rows were given a value of '{name}', and would "
        "replace that partition. Leave the column out of inputCols, or those rows out of the source."
        for name in replaced_by(job)
        if name in counts.columns and counts.columns[name].filled
    ]
    if failures:
        raise CheckFailed("\n  ".join(["Checks failed, and nothing was published:", *failures]))


def _failures(checks: Checks, counts: Counts, trained_rates: dict[str, float]) -> Iterator[str]:
    if counts.rows < checks.min_rows:
        yield f"min_rows: there are {counts.rows:,} rows, and {checks.min_rows:,} are required."
    for name in counts.columns if checks.no_gaps is True else checks.no_gaps or []:
        if left := counts.columns[name].left:
            yield f"no_gaps: '{name}' is still missing in {left:,} of {counts.rows:,} rows."
    for name, limit in _limits(checks.max_imputed, counts.columns):
        share = counts.share(counts.columns[name].filled)
        if share > limit:
            yield f"max_imputed: {share:.2%} of '{name}' was imputed, and the limit is {limit:.2%}."
    rates = counts.missing_rates
    for name, limit in _limits(checks.max_drift, (name for name in rates if name in trained_rates)):
        if counts.rows and round(abs(rates[name] - trained_rates[name]), 12) > limit:
            yield (
                f"max_drift: {rates[name]:.2%} of '{name}' is missing, against {trained_rates[name]:.2%} "
                f"in training, and the limit is {100 * limit:g} points."
            )


def _limits(setting: Any, names: Iterable[str]) -> Iterator[tuple[str, float]]:
    limits = by_column(setting)
    for name in names:
        if (limit := limits.get(name, limits.get(EVERY_COLUMN))) is not None:
            yield name, limit
