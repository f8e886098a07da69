"""Reads a stretch of a file into blocks of columns, refusing rows that do not fit its layout."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from spark_impute.etl.delimited.layout import Layout
from spark_impute.etl.delimited.syntax import Malformed, decode_lines

_CELLS_IN_A_BLOCK = 400_000


@dataclass(frozen=True)
class Block:
    """Consecutive rows: their line numbers, their cells as typed, and the values by field."""

    lines: tuple[int, ...]
    rows: tuple[list[str], ...]
    fields: list[pa.Array]


class Scan:
    """One pass over a stretch that starts on a new record. Lines count from its start."""

    def __init__(self, chunks: Iterable[bytes], layout: Layout, starts_file: bool) -> None:
        self._chunks, self._layout, self._starts_file = chunks, layout, starts_file
        self.lines = 0
        self.empty_rows = 0

    def blocks(self) -> Iterator[Block]:
        """The rows, in blocks of bounded size."""
        width, rows = self._layout.width, self._rows()
        while block := list(islice(rows, max(1, _CELLS_IN_A_BLOCK // width))):
            lines, cells = zip(*block, strict=True)
            padded = (row if len(row) == width else row + [""] * (width - len(row)) for row in cells)
            flat = pa.array(list(chain.from_iterable(padded)), pa.string())
            values = self._layout.syntax.values(flat)
            fields = [values.take(np.arange(i, len(values), width)) for i in range(width)]
            yield Block(lines, cells, fields)

    def _numbered_lines(self) -> Iterator[tuple[int, str]]:
        skipped = len(self._layout.titles) if self._starts_file else 0
        for line in decode_lines(self._chunks, self._layout.encoding):
            self.lines += 1
            if self.lines > skipped:
                yield self.lines, line

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        layout, syntax = self._layout, self._layout.syntax
        records = syntax.records(self._numbered_lines())
        if self._starts_file and layout.header is not None:
            for line, cells in islice(records, 1):
                if syntax.texts(cells) != syntax.texts(layout.header):
                    raise Malformed(line, "the header differs from that of the other files.")
        least, most, blank = layout.least_width, layout.width, f" \t{syntax.quote}"
        gaps: list[int] = []  # in a single column a blank line is a gap, unless it ends the file
        for line, cells in records:
            if not any(cell.strip(blank if most > 1 else " \t") for cell in cells):
                self.empty_rows += 1
                gaps += [line] * (most == 1)
                continue
            if not least <= len(cells) <= most:
                raise Malformed(line, self._wrong_width(cells))
            if gaps:
                self.empty_rows -= len(gaps)
                yield from ((gap, [""]) for gap in gaps)
                gaps = []
            yield line, cells

    def _wrong_width(self, cells: list[str]) -> str:
        separator = self._layout.syntax.separator
        too_many = len(cells) > self._layout.width
        repair = f"Quote the cell that holds a {separator!r}" if too_many else "Complete the row"
        return (
            f"the row {separator.join(cells)[:60]!r} has too {'many' if too_many else 'few'} "
            f"fields: {len(cells)}, where the table has {self._layout.width}. "
            f"{repair}, or check --separator and --skip-lines."
        )
