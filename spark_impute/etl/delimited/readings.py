"""Chooses between the readings that fit a column, such as 1,234 or 01/02/2024, or asks."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from spark_impute.etl.config import CsvOptions
from spark_impute.etl.delimited.census import Form, Tally
from spark_impute.etl.delimited.hints import Hints
from spark_impute.etl.delimited.spellings import ISO, ISO_ZONED, NUMBERS, parse_date
from spark_impute.etl.delimited.styles import BooleanStyle, DateStyle, NumberStyle, Style
from spark_impute.etl.errors import DataError

_DIGITS_IN_A_LONG = 18


class Reading(NamedTuple):
    """One way to read a cell."""

    kind: str  # boolean, number or date
    spelling: str = ""  # a number's decimal mark, or a date's format
    unit: tuple[str, str] = ("", "")  # what stands before and after a number


def fitting_readings(form: Form, options: CsvOptions) -> list[Reading]:
    """The readings under which cells of this form are valid."""
    if form.kind == "date":
        return [Reading("date", pattern) for pattern in form.formats]
    if form.kind == "number":
        marks = [options.decimal] if options.decimal else list(NUMBERS)
        matches = {mark: NUMBERS[mark].fullmatch(form.detail) for mark in marks}
        return [
            Reading("number", mark, (match["prefix"] or "", match["suffix"] or ""))
            for mark, match in matches.items()
            if match
        ]
    return [Reading("boolean")] if form.kind == "boolean" else []


@dataclass
class Settler:
    """Settles a column by the user's options, by training, or by the file's other columns."""

    options: CsvOptions
    separator: str
    readings: list[list[Reading]]  # of every column
    notes: list[str]

    def __post_init__(self) -> None:
        self._proven = {fits[0].spelling for fits in self.readings if len(fits) == 1}
        marks = self._proven & NUMBERS.keys()
        self._proven_mark = self.options.decimal or (marks.pop() if len(marks) == 1 else None)

    def style(self, name: str, values: Tally, fits: list[Reading], hints: Hints) -> Style:
        """The style of a column whose values can all be read in each of the ways in ``fits``."""
        if not fits:
            return self._blank_style(hints)
        if fits[0].kind == "boolean":
            return BooleanStyle(next(iter(values)).detail)
        spellings = [reading.spelling for reading in fits]
        if fits[0].kind == "date":
            pattern = self._date_format(name, values, spellings, hints.date_format)
            examples = sorted((seen.value.strip() for seen in values.values()), key=len)
            if pattern not in (ISO, ISO_ZONED):
                return DateStyle(pattern, examples[0])
            widened = hints.type == "timestamp" and ":" not in examples[-1]
            return DateStyle(pattern, examples[-1] + " 00:00:00" * widened)
        mark = self._decimal_mark(name, values, spellings, hints.learned_mark)
        return _number_style(values, fits[spellings.index(mark)], hints.type)

    def _blank_style(self, hints: Hints) -> Style:
        """The style of a column of text, or of one that has no value to learn a style from."""
        if hints.type in ("integer", "number"):
            return NumberStyle(
                whole=hints.type == "integer", mark=self._proven_mark or hints.learned_mark or "."
            )
        if hints.is_dated:
            time = " 00:00:00" + "Z" * (hints.date_format == ISO_ZONED) if hints.type == "timestamp" else ""
            return DateStyle(hints.date_format or ISO, "2000-01-01" + time)
        return BooleanStyle() if hints.type == "boolean" else Style()

    def _decimal_mark(self, name: str, values: Tally, marks: list[str], learned: str | None) -> str:
        if len(marks) == 1:
            return marks[0]
        unclear = next((seen for form, seen in values.items() if re.search("[.,]", form.detail)), None)
        if self._proven_mark or learned in marks or not unclear:
            return self._proven_mark or learned or "."
        if "." in unclear.value and self.separator != ";":
            return "."
        if self.separator == ",":
            self.notes.append(
                f"Column '{name}': the comma in {unclear.value!r} was taken to separate thousands "
                "(see --decimal)."
            )
            return "."
        raise DataError(
            f"{unclear.file}, line {unclear.line}, column '{name}': {unclear.value!r} could have "
            "decimals or thousands. Name the decimal mark with --decimal . or --decimal ,"
        )

    def _date_format(self, name: str, values: Tally, formats: list[str], given: str | None) -> str:
        if given is not None and given in formats:
            return given
        if not any(pattern.startswith("%m") for pattern in formats) or len(formats) == 1:
            return formats[0]
        proven = {pattern[:5] for pattern in ([given] if given else self._proven)}  # %d/%m or %m/%d
        agreeing = [pattern for pattern in formats if pattern[:5] in proven]
        if len(agreeing) == 1:
            return agreeing[0]
        first = next(iter(values.values()))
        flags = " or ".join(f"--date-format '{f}'" for f in formats if parse_date(first.value, f))
        raise DataError(
            f"{first.file}, line {first.line}, column '{name}': {first.value!r} and the other "
            f"dates could have the day or the month first. Choose with {flags}."
        )


def _number_style(values: Tally, reading: Reading, wanted: str | None) -> NumberStyle:
    found = (NUMBERS[reading.spelling].fullmatch(form.detail) for form in values)
    matches = [match for match in found if match]
    finite = [match for match in matches if not match["infinite"]]
    decimals = {len(match["fraction"] or "") for match in finite}
    scientific = any(match["exponent"] for match in matches)
    whole = not (scientific or wanted == "number") and all(
        match["fraction"] is None and 0 < sum(map(str.isdigit, match[0])) <= _DIGITS_IN_A_LONG
        for match in matches
    )
    return NumberStyle(
        whole=whole,
        mark=reading.spelling,
        group=next((match["group"] for match in matches if match["group"]), ""),
        decimals=None if scientific else max(decimals, default=0) or None,
        padded=len(decimals) == 1,
        prefix=reading.unit[0],
        suffix=reading.unit[1],
    )
