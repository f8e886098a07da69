"""The report's pictures, as SVG: grids of cells under the names of columns."""

from collections.abc import Sequence
from html import escape

import numpy as np

from spark_impute.diagnostics.wording import label

OBSERVED, GAP, OPPOSITE = "#dbe4ee", "#d1541e", "#2b6cb0"
_LETTER = 7  # a generous width of one letter, in pixels
_WIDTH = 1_060


def _text(x: float, y: float, value: str, attributes: str = "", full: str = "") -> str:
    title = f"<title>{escape(label(full, 300))}</title>" if full else ""
    return f'<text transform="translate({x:g} {y:g}){attributes}">{escape(value)}{title}</text>'


class Grid:
    """Cells of one size, with slanted names above them and room for labels on the left."""

    def __init__(self, names: Sequence[str], sides: Sequence[str], height: float, widest: int) -> None:
        labels = [label(name, 22) for name in names]
        longest = max(map(len, labels)) * _LETTER
        self.left = max(map(len, sides), default=0) * _LETTER + 10
        self.top, self.right = round(longest * 0.77) + 16, round(longest * 0.65)
        self.width = min(max((_WIDTH - self.left - self.right) // len(names), 18), widest)
        self.height, self.columns = height, len(names)
        self.parts = [
            _text(self.left + (j + 0.5) * self.width, self.top - 6, text, " rotate(-50)", name)
            for j, (name, text) in enumerate(zip(names, labels, strict=True))
        ]
        for row, side in enumerate(sides):
            self.side(row, side)

    def side(self, row: float, text: str) -> None:
        self.parts.append(
            _text(self.left - 8, self.top + (row + 0.5) * self.height + 4, text, '" text-anchor="end')
        )

    def cell(
        self, row: int, column: int, colour: str, rows: float, strength: float = 1, hint: str = ""
    ) -> None:
        x, y = self.left + column * self.width, self.top + row * self.height
        title = f"<title>{escape(hint)}</title>" if hint else ""
        self.parts.append(
            f'<rect x="{x}" y="{y:g}" width="{self.width - 2}" height="{rows * self.height:g}" '
            f'fill="{colour}" fill-opacity="{strength:.2g}">{title}</rect>'
        )

    def svg(self, rows: int, description: str) -> str:
        width, height = self.left + self.columns * self.width + self.right, self.top + rows * self.height + 8
        return (
            f'<div class="scroll"><svg role="img" aria-label="{description}" width="{width}" '
            f'height="{height:g}" shape-rendering="crispEdges">{"".join(self.parts)}</svg></div>'
        )


def matrix(names: Sequence[str], missing: np.ndarray) -> str:
    """One stripe per column, marked where a row has a gap."""
    grid = Grid(names, [" " * 5], min(300 // len(missing), 14), 170)
    grid.side(4 / grid.height, "start")
    if len(missing) > 2:
        grid.side(len(missing) - 1 - 4 / grid.height, "end")
    for j, column in enumerate(missing.T):
        grid.cell(0, j, OBSERVED, len(missing))
        for start, end in np.flatnonzero(np.diff(column, prepend=False, append=False)).reshape(-1, 2):
            grid.cell(start, j, GAP, end - start)
    return grid.svg(len(missing), "Gaps by row and column")


def heat(
    names: Sequence[str], sides: Sequence[str], values: np.ndarray, hints: np.ndarray | None, what: str
) -> str:
    """Values from -1 to 1 as shades. `hints` show on hovering, and in the cells when they fit."""
    roomy = hints is not None and len(names) <= 12
    grid = Grid(names, sides, 26 if roomy else 18, 50 if roomy else 18 if hints is not None else 44)
    filled = 1 - 2 / grid.height
    for (i, j), value in np.ndenumerate(values):
        hint = "" if hints is None else f"{sides[i]}, {label(names[j])}: {hints[i, j]}"
        if abs(value) < 1:
            grid.cell(i, j, OBSERVED, filled, 1 if hints is None else 0.4)
        if value or hint:
            grid.cell(i, j, GAP if value > 0 else OPPOSITE, filled, round(abs(value), 2), hint)
        if roomy and hints is not None:
            x, y = grid.left + (j + 0.5) * grid.width - 1, grid.top + (i + 0.5) * grid.height + 3
            light = '" style="fill:#fff' if abs(value) > 0.8 else ""
            grid.parts.append(_text(x, y, str(hints[i, j]), f'" text-anchor="middle{light}'))
    return grid.svg(len(values), what)
