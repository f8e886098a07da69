"""Decides from the census what each column holds, and which of its cells are missing."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from spark_impute.etl.config import CsvOptions
from spark_impute.etl.delimited.census import Census, Form, Seen, Tally
from spark_impute.etl.delimited.hints import Hints
from spark_impute.etl.delimited.layout import Layout
from spark_impute.etl.delimited.readings import Reading, Settler, fitting_readings
from spark_impute.etl.delimited.spellings import CODE, NUMBERS
from spark_impute.etl.delimited.styles import DateStyle, NumberStyle, Style
from spark_impute.etl.errors import DataError
from spark_impute.kernels.suspects import GAP_WORDS

_STRAY_SHARE = 0.05
_NOUNS = {"number": "a number", "date": "a date", "boolean": "true or false"}


@dataclass(frozen=True)
class Field:
    """A column of the file."""

    name: str
    position: int
    style: Style
    tokens: list[str] = field(default_factory=list)  # cells that are missing, as typed
    sentinels: list[str] = field(default_factory=list)  # numbers that are, however written
    kept: list[str] = field(default_factory=list)  # usual tokens that are values here

    def parse(self, cells: pa.Array) -> pa.Array:
        """The column's values, with null for what is missing."""
        trimmed = pc.utf8_trim_whitespace(cells)
        missing = pc.is_in(trimmed, pa.array(self.tokens, pa.string()))
        source = cells if self.style.type == "text" else trimmed
        values = self.style.parse(pc.if_else(missing, None, source))
        if not self.sentinels:
            return values
        numbers = pa.array([float(text.replace(",", ".")) for text in self.sentinels])
        return pc.if_else(pc.is_in(values.cast(pa.float64(), safe=False), numbers), None, values)

    def lessons(self) -> dict[str, Any]:
        """What a model should remember, so that a later file with less evidence is read alike."""
        lessons: dict[str, Any] = {
            "tokens": dict.fromkeys(self.tokens, True) | dict.fromkeys(self.kept, False)
        }
        if isinstance(self.style, DateStyle):
            lessons["date_format"] = self.style.pattern
        if isinstance(self.style, NumberStyle) and (self.style.group or self.style.decimals):
            lessons["decimal"] = self.style.mark
        return lessons


@dataclass
class Interpreter:
    """Turns a census into fields, and keeps notes of what a reader of the summary should know."""

    layout: Layout
    options: CsvOptions
    hints: list[Hints]  # by field
    notes: list[str] = field(default_factory=list)

    def fields(self, census: Census) -> list[Field]:
        """The file's columns, without those that have neither a name nor a value."""
        columns = list(zip(self.layout.names, census.tallies, self.hints, strict=True))
        readings = [self._readings(name, _values(tally, hints), hints) for name, tally, hints in columns]
        settler = Settler(self.options, self.layout.syntax.separator, readings, self.notes)
        fields = []
        for position, (name, tally, hints) in enumerate(columns):
            if tally.keys() == {Form("token", "")} and not (self.layout.labels[position] or hints.type):
                continue
            style = settler.style(name, _values(tally, hints), readings[position], hints)
            fields.append(self._field(name, position, style, tally))
        self._note_rows(census, self.layout.width - len(fields))
        return fields

    def _readings(self, name: str, values: Tally, hints: Hints) -> list[Reading]:
        """The ways in which every value can be read. With none, the column is text."""
        if hints.type == "text" or not values or (not hints.type and _has_codes(values)):
            return []
        kind = {"integer": "number", "timestamp": "date"}.get(hints.type or "", hints.type)
        fits = Counter[Reading]()
        for form, seen in values.items():
            for reading in fitting_readings(form, self.options):
                if kind in (None, reading.kind):
                    fits[reading] += seen.count
        total = sum(seen.count for seen in values.values())
        best, fitting = fits.most_common(1)[0] if fits else (Reading(kind or "text"), 0)
        if fitting == total:
            return [reading for reading, count in fits.items() if count == total]
        odd = next(s for f, s in values.items() if best not in fitting_readings(f, self.options))
        mostly = 2 * fitting > total and best.kind != "boolean"
        if hints.type or (mostly and are_strays(total - fitting, total)):
            raise DataError(_stray(name, odd, best, total - fitting, hints))
        quantities = values.get(Form("text", "quantity"))
        if mostly or (quantities and 2 * (quantities.count + fitting) > total):
            noun = _NOUNS[best.kind if mostly else "number"]
            self.notes.append(
                f"Column '{name}' was read as text: {odd.value!r} on line {odd.line} is not {noun}."
            )
        return []

    def _field(self, name: str, position: int, style: Style, tally: Tally) -> Field:
        hints = self.hints[position]
        values = _values(tally, hints)

        def is_missing(token: str) -> bool:
            if token.lower() in hints.keep or token.lower() in hints.missing:
                return token.lower() not in hints.keep
            if style.type != "text":
                return True
            return hints.learned_tokens.get(
                token, token.lower() in GAP_WORDS and not _is_a_name(token, values)
            )

        seen = [form.detail for form in tally if form.kind == "token"]
        kept = [token for token in seen if not is_missing(token)]
        if unasked := [token for token in kept if token.lower() not in hints.keep]:
            self.notes.append(
                f"Kept as a value in column '{name}': {', '.join(map(repr, unasked))}. "
                "If it is a gap, declare it with --missing."
            )
        numbers = (token for token in hints.missing if re.fullmatch(r"-?\d+([.,]\d+)?", token))
        sentinels = sorted(numbers) if isinstance(style, NumberStyle) else []
        return Field(name, position, style, list(filter(is_missing, seen)), sentinels, kept)

    def _note_rows(self, census: Census, empty_columns: int) -> None:
        titles = [line for line in self.layout.titles if line]
        if titles:
            count = len(self.layout.titles)
            self.notes.append(f"Left out {count} line(s) above the table, from {titles[0][:60]!r}.")
        if self.layout.header is None:
            self.notes.append("No header: the columns are named _c0, _c1, ... (see --header).")
        if census.empty_rows:
            self.notes.append(f"Left out {census.empty_rows:,} empty row(s).")
        if empty_columns:
            self.notes.append(f"Left out {empty_columns} column(s) with no name and no value.")
        line, cells = census.last_row or (0, [])
        if re.fullmatch(r"(grand )?totals?:?|sum:?", next(filter(None, cells), ""), re.I):
            self.notes.append(f"Line {line} looks like totals, and was read as data (see --where).")


def are_strays(misfits: int, total: int) -> bool:
    """Whether so few values do not fit a column's type that they are mistakes, and the column is not text."""
    return misfits <= max(1, _STRAY_SHARE * total)


def _values(tally: Tally, hints: Hints) -> Tally:
    """The forms that stand for a value, whatever the column's type."""
    return {
        form: seen
        for form, seen in tally.items()
        if form.kind != "token" or form.detail.lower() in hints.keep
    }


def _stray(name: str, odd: Seen, best: Reading, count: int, hints: Hints) -> str:
    learned = hints.type and hints.type_is_learned
    like = ", as it was in training" if learned else "" if hints.type else ", as the column's other cells are"
    others = f" ({count:,} cells do not fit)" if count > 1 else ""
    retype = "fit a new model" if learned else f"read the column with --type '{name}=text'"
    return (
        f"{odd.file}, line {odd.line}, column '{name}': {odd.value!r} is not {_NOUNS[best.kind]}{like}"
        f"{others}. Repair the cell, declare it with --missing, or {retype}."
    )


def _has_codes(values: Tally) -> bool:
    """Whether the digits are labels such as 00123, and not zero-padded measurements."""
    shapes = [form.detail for form in values if form.kind == "number"]
    matches = (number.fullmatch(shape) for shape in shapes for number in NUMBERS.values())
    return any(map(CODE.fullmatch, shapes)) and not any(m and m["fraction"] for m in matches)


def _is_a_name(token: str, values: Tally) -> bool:
    """Whether a token is a value like its neighbours: NA among US and DE, Na among Cl and K."""
    classes = {form.detail if form.kind == "text" else "" for form in values}
    if token == "NA":
        return "AA" in classes and classes <= {"AA", "A", "answer"}
    if token == "Na":
        return "Aa" in classes and classes <= {"Aa", "A", "answer"}
    return token == "Nan" or (token == "na" and "aa" in classes and classes <= {"aa", "answer"})
