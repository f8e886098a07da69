"""How many rows, gaps and fills a run had."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ColumnCounts:
    """A column's gaps before the stages filled them, and after."""

    type: str
    gaps: int
    left: int

    @property
    def filled(self) -> int:
        """The cells that were imputed."""
        return self.gaps - self.left


@dataclass(frozen=True)
class Counts:
    """The rows that came out of the stages, and their gaps by column."""

    rows: int = 0
    columns: dict[str, ColumnCounts] = field(default_factory=dict)

    def share(self, cells: int) -> float:
        """``cells`` as a share of the rows."""
        return cells / self.rows if self.rows else 0.0

    @property
    def missing_rates(self) -> dict[str, float]:
        """The share of each column that was missing."""
        return {name: self.share(column.gaps) for name, column in self.columns.items()}
