"""Works out from the head of a file how it is delimited, where the table starts and its names."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from spark_impute.etl.config import CsvOptions
from spark_impute.etl.delimited.spellings import TOKENS, is_value
from spark_impute.etl.delimited.syntax import Malformed, Syntax, not_encoded_as

HEAD_LINES = 200
_SEPARATORS = ",;\t|"
_SNIFFED_CHARACTERS = 20_000


@dataclass(frozen=True)
class Row:
    """A record of the head: its line, its cells as typed and what they say."""

    line: int
    cells: list[str]
    values: list[str]

    @property
    def filled(self) -> int:
        """How many cells say something."""
        return sum(map(bool, self.values))

    @property
    def has_data(self) -> bool:
        """Whether a cell holds a number or a date, as names do not."""
        return any(map(is_value, self.values))


@dataclass(frozen=True)
class Layout:
    """The shape of a delimited file."""

    syntax: Syntax
    encoding: str
    newline: str
    titles: list[str]  # the lines above the table
    header: list[str] | None  # as typed
    labels: list[str]  # what the header says of each field, if anything
    quoted: list[bool]  # whether a field's values are all quoted

    @property
    def width(self) -> int:
        """The number of fields in a row."""
        return len(self.labels)

    @property
    def least_width(self) -> int:
        """The fewest fields that a row may have: it may leave out unnamed ones at the end."""
        return max((i + 1 for i, label in enumerate(self.labels) if label), default=self.width)

    @property
    def names(self) -> list[str]:
        """A distinct name for each field. Those that lack one are named as Spark would."""
        names: dict[str, str] = {}
        for position, label in enumerate(self.labels):
            name = label or f"_c{position}"
            while name.lower() in names:
                name += f"_{position}"
            names[name.lower()] = name
        return list(names.values())


def detect_layout(lines: list[str], options: CsvOptions) -> Layout:
    """The layout of a file that starts with ``lines``."""
    if not any(line.strip() for line in lines):
        raise Malformed(1, "the file is empty.")
    if lines[0].count("\0") * 3 > len(lines[0]):
        raise Malformed(1, not_encoded_as(options.encoding))
    declared = re.fullmatch(r'"?sep=(.)"?\r?\n?', lines[0])
    skipped = options.skip_lines if options.skip_lines is not None else int(bool(declared))
    syntax = _sniff(lines[skipped:], options, declared[1] if declared else None)
    rows = _rows(lines, skipped, syntax)
    if options.skip_lines is None:
        rows = rows[_count_titles(rows, _usual_width(rows)) :]
    first, width = rows[0], _usual_width(rows)
    has_header = _is_header(first, rows[1:]) if options.header is None else options.header
    body = rows[has_header:]
    if has_header and not any(any(row.values[len(first.cells) :]) for row in body):
        width = max(width, len(first.cells))
    elif has_header:
        width = len(first.cells)
    labels = [value.strip() for value in first.values] if has_header else []
    return Layout(
        syntax=syntax,
        encoding=options.encoding,
        newline=_newline(lines[first.line - 1]),
        titles=[line.strip() for line in lines[: first.line - 1]],
        header=first.cells if has_header else None,
        labels=labels + [""] * (width - len(labels)),
        quoted=[_always_quoted(body, position) for position in range(width)],
    )


def _sniff(lines: list[str], options: CsvOptions, declared: str | None) -> Syntax:
    from clevercsv import Detector

    separator = options.separator or declared
    lines = [line.rstrip("\r\n") + "\n" for line in lines if line.strip()]
    longest = max(map(len, lines), default=1)
    sample = "".join(lines[: max(10, _SNIFFED_CHARACTERS // longest)])
    sample = sample.replace("\0", "")[: 5 * _SNIFFED_CHARACTERS]  # the detector refuses NULs and huge cells
    # The detector takes a quote for a quote only when it follows the separator directly.
    sample = re.sub(f'([{_SEPARATORS}]) +"', r'\1"', sample)
    candidates = [s for s in _SEPARATORS if 2 * sum(s in line for line in lines) >= len(lines)]
    if not candidates and _is_spaced(lines):
        candidates = [" "]
    candidates = [separator] if separator else candidates or [s for s in _SEPARATORS if s in sample]
    if not separator and _is_one_column_of_decimals(lines):
        candidates = [";"]
    found = Detector().detect(sample, delimiters=candidates, method="consistency")
    quote = (found and found.quotechar == "'" and "'") or '"'
    detected = found.delimiter if found and found.delimiter in candidates else None
    return Syntax(
        separator=detected or next(iter(candidates), ","),
        quote=quote if options.quote is None else options.quote,
        backslash=bool(found and found.escapechar == "\\" and f"\\{quote}" in sample),
    )


def _is_spaced(lines: list[str]) -> bool:
    """Whether spaces separate fields, and not just the words of a single column."""
    rows = [Syntax(" ").split(line.rstrip("\n")) or [] for line in lines]
    width, count = Counter(map(len, rows)).most_common(1)[0]
    numbers = any(is_value(cell.strip()) for row in rows for cell in row)
    return width > 1 and numbers and len(rows[0]) > 1 and count >= 0.9 * len(rows)


def _is_one_column_of_decimals(lines: list[str]) -> bool:
    rest = [line.strip() for line in lines[1:] if line.strip().lower() not in TOKENS]
    return bool(rest) and "," not in lines[0] and all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in rest)


def _rows(lines: list[str], skipped: int, syntax: Syntax) -> list[Row]:
    rows = []
    try:
        for line, cells in syntax.records(enumerate(lines[skipped:], skipped + 1)):
            rows.append(Row(line, cells, syntax.texts(cells)))
    except Malformed:
        if not rows:  # otherwise the head may just end inside a quoted cell
            raise
    rows = [row for row in rows if row.filled]
    if not rows:
        raise Malformed(skipped + 1, "there is no table from here on.")
    return rows


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    if widths[1] <= 2 * (len(rows) - widths[1]):  # titles can outnumber the rows of a short table
        del widths[1]
    return widths.most_common(1)[0][0]


def _count_titles(rows: list[Row], width: int) -> int:
    """How many rows stand above the table: short or sparse ones, followed by a row of names."""
    used = len({i for row in rows for i, value in enumerate(row.values[:width]) if value})
    for count, row in enumerate(rows):
        sparse = row.filled == 1 < used or 2 * row.filled <= used
        if not (sparse or row.filled <= len(row.cells) < used):
            names_follow = not row.has_data or _is_header(row, rows[count + 1 :])
            plain_lines = all(len(title.cells) == 1 for title in rows[:count])
            return count if names_follow or plain_lines else 0
    return 0


def _is_header(first: Row, body: list[Row]) -> bool:
    """Whether the first row names the columns, judged by how unlike the others it is."""
    alike = repeated = 0
    for position, value in enumerate(first.values):
        below = [v for v in _column(body, position) if v.lower() not in TOKENS]
        numeric = 2 * sum(map(is_value, below)) > len(below)
        if numeric and value.lower() not in TOKENS and not is_value(value):
            return True
        alike += numeric and bool(value) and not value.isalpha()
        repeated += value in below
    if alike:
        return _counts_up(first, body)
    return not first.has_data if not body else 2 * repeated <= first.filled


def _counts_up(first: Row, body: list[Row]) -> bool:
    """Whether the numbers of the first row are names: 0, 1, 2, or rising years or dates."""
    if len(first.values) > 1 and first.values == [str(i) for i in range(len(first.values))]:
        return True
    periods = [re.compile(r"(?:1[89]|20)\d\d"), re.compile(r"\d+[-/]\d+[-/]\d+")]
    named = {i: value for i, value in enumerate(first.values) if is_value(value)}
    return any(
        len(named) == len(set(named.values())) > 1
        and all(map(period.fullmatch, named.values()))
        and not all(period.fullmatch(v) for i in named for v in _column(body, i) if is_value(v))
        for period in periods
    )


def _column(rows: list[Row], position: int) -> list[str]:
    return [row.values[position] for row in rows if position < len(row.values)]


def _always_quoted(rows: list[Row], position: int) -> bool:
    with suppress(IndexError):
        seen = [row for row in rows if row.values[position].lower() not in TOKENS]
        return bool(seen) and all(r.cells[position].strip() != r.values[position] for r in seen)
    return False


def _newline(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :] or "\n"
