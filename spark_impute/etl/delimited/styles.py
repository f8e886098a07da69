"""How a column spells its values: each style reads such cells, and writes fills to match."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from spark_impute.etl.config import CellType
from spark_impute.etl.delimited.spellings import ISO, ISO_ZONED, MINUS, parse_date


@dataclass(frozen=True)
class Style:
    """Text, taken as it stands."""

    @property
    def type(self) -> CellType:
        """The type's name, as ``--type`` takes it."""
        return "text"

    def parse(self, cells: pa.Array) -> pa.Array:
        """The values of cells that the census found to fit this style. Nulls stay null."""
        return cells

    def format(self, value: Any) -> str:
        """``value`` as the column's other cells would spell it."""
        return str(value)


@dataclass(frozen=True)
class BooleanStyle(Style):
    """True and false, in the letter case of an example."""

    example: str = "true"

    @property
    def type(self) -> CellType:
        return "boolean"

    def parse(self, cells: pa.Array) -> pa.Array:
        return pc.equal(pc.utf8_lower(cells), "true")

    def format(self, value: Any) -> str:
        word = str(value)
        if self.example.isupper():
            return word.upper()
        return word.lower() if self.example.islower() else word


@dataclass(frozen=True)
class NumberStyle(Style):
    """Numbers, with their decimal mark, thousands separator, decimals and unit."""

    whole: bool = False
    mark: str = "."
    group: str = ""
    decimals: int | None = None  # the most that a cell has, where that says how precise it is
    padded: bool = False  # whether every cell has that many
    prefix: str = ""
    suffix: str = ""
    stated: tuple[float, ...] = ()  # constants that the user gave, which are never rounded

    @property
    def type(self) -> CellType:
        return "integer" if self.whole else "number"

    def parse(self, cells: pa.Array) -> pa.Array:
        cells = pc.replace_substring(cells, MINUS, "-")
        if self.group or self.prefix or self.suffix:
            cells = pc.replace_substring_regex(cells, f"[^-+0-9a-zA-Z{self.mark}]", "")
        cells = pc.utf8_ltrim(pc.replace_substring(cells, ",", "."), "+")
        return cells.cast(pa.int64() if self.whole else pa.float64())

    def format(self, value: Any) -> str:
        if isinstance(value, int):
            text = f"{value:,}"
        elif self.decimals is None or (value in self.stated and round(value, self.decimals) != value):
            text = f"{value:z,.15g}"
        else:
            text = f"{value:z,.{self.decimals}f}"
            if not self.padded and "." in text:
                text = text.rstrip("0").removesuffix(".")
        digits = text.removeprefix("-").translate({ord(","): self.group, ord("."): self.mark})
        return "-" * text.startswith("-") + self.prefix + digits + self.suffix


@dataclass(frozen=True)
class DateStyle(Style):
    """Dates or timestamps in one format, with an example that shows the finer points."""

    pattern: str = ISO
    example: str = "2000-01-01"

    @property
    def type(self) -> CellType:
        if self.pattern in (ISO, ISO_ZONED):
            return "timestamp" if ":" in self.example else "date"
        return "timestamp" if re.search("%[HITXc]", self.pattern) else "date"

    @property
    def zoned(self) -> bool:
        """Whether cells name an instant, and not a time on an unknown clock."""
        return self.pattern == ISO_ZONED or "%z" in self.pattern

    def parse(self, cells: pa.Array) -> pa.Array:
        encoded = cells.dictionary_encode()
        moments = [parse_date(text, self.pattern) for text in encoded.dictionary.to_pylist()]
        values = pa.array(moments, pa.timestamp("us", "UTC" if self.zoned else None))
        return (values.cast(pa.date32()) if self.type == "date" else values).take(encoded.indices)

    def format(self, value: date) -> str:
        example = parse_date(self.example, self.pattern)
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(example.tzinfo if example and self.zoned else UTC)
        if self.pattern in (ISO, ISO_ZONED):
            return self._iso(value)
        day, _, time = self.example.partition(":")
        pattern = self.pattern
        if time and re.search(r" \d$", day):
            hour = getattr(value, "hour", 0)
            pattern = pattern.replace("%H", str(hour)).replace("%I", str(hour % 12 or 12))
        if re.search(r"(?<!\d)\d(?!\d)", day.rpartition(" ")[0] if time else day):
            pattern = pattern.replace("%d", str(value.day)).replace("%m", str(value.month))
        return value.strftime(pattern)

    def _iso(self, value: date) -> str:
        if not isinstance(value, datetime):
            return value.isoformat()
        clock = re.sub(r"(Z|[+-]\d\d:?\d\d)$", "", self.example)
        text = value.isoformat(sep=clock[10], timespec="microseconds")
        return text[: len(clock)] + self.example[len(clock) :]
