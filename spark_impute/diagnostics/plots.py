"""Plots with matplotlib, drawn from aggregates or a bounded sample. Each returns its `Figure`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from spark_impute.core.errors import ImputeError
from spark_impute.diagnostics.grids import GAP, OBSERVED, OPPOSITE
from spark_impute.diagnostics.wording import counted, label, percent, remainder

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from spark_impute.diagnostics.findings import Profile


def new_figure(width: float, height: float) -> "Figure":
    try:
        from matplotlib import pyplot
    except ImportError:
        raise ImportError(
            "Plots need matplotlib. Install it with: pip install matplotlib (the [plot] extra)"
        ) from None
    return pyplot.figure(figsize=(width, height), layout="constrained")


def texts(values: Iterable[Any]) -> list[str]:
    """Labels that matplotlib will not read as mathematics."""
    return [label(value, 26).replace("$", r"\$") for value in values]


def plot_profile(found: "Profile", kind: str, max_columns: int) -> "Figure":
    drawers = {"matrix": _matrix, "bars": _bars, "patterns": _patterns, "heatmap": _heatmap}
    if kind not in drawers:
        raise ImputeError(f"kind is {kind!r}; give one of {', '.join(drawers)}.")
    if max_columns < 1:
        raise ImputeError(f"max_columns is {max_columns!r}; give 1 or more.")
    if not found.rows:
        return _remark("There are no rows.")
    names = found.columns["missing"].sort_values(ascending=False, kind="stable").index[:max_columns]
    figure = drawers[kind](found, list(names))
    if len(names) < len(found.columns) and kind != "heatmap":
        figure.supxlabel(
            f"The {len(names)} columns with the most gaps, of {len(found.columns):,}", size="small"
        )
    return figure


def _remark(text: str) -> "Figure":
    figure = new_figure(6, 1)
    figure.text(0.5, 0.5, text, ha="center", va="center")
    return figure


def _grid(names: list[str], values: np.ndarray, height: float, colours: list[str], low: int = 0) -> "Axes":
    """Values from `low` to 1 as cells, under the names of their columns."""
    axes = new_figure(max(3 + 0.25 * len(names), 6.5), height).subplots()
    from matplotlib.colors import LinearSegmentedColormap

    shades = LinearSegmentedColormap.from_list("gaps", colours)
    axes.imshow(values, shades, aspect="auto", interpolation="nearest", vmin=low, vmax=1)
    axes.xaxis.tick_top()
    axes.set_xticks(range(len(names)), texts(names), rotation=50, ha="left", rotation_mode="anchor")
    axes.vlines(np.arange(len(names) - 1) + 0.5, -0.5, len(values) - 0.5, color="white")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return axes


def _matrix(found: "Profile", names: list[str]) -> Any:
    axes = _grid(names, found.matrix[names].to_numpy(dtype=float), 5.5, [OBSERVED, GAP])
    rows = counted(found.rows, "row")
    axes.set_ylabel(rows if len(found.matrix) == found.rows else f"{len(found.matrix)} of {rows}, in order")
    axes.set_yticks([])
    axes.set_xlabel("Gaps are orange")
    return axes.figure


def _bars(found: "Profile", names: list[str]) -> Any:
    columns = found.columns.loc[names]
    axes = new_figure(7, 1.2 + 0.26 * len(names)).subplots()
    axes.barh(range(len(names)), 100, color=OBSERVED)
    axes.barh(range(len(names)), 100 * columns["missing_share"], color=GAP)
    for place, (count, share) in enumerate(zip(columns["missing"], columns["missing_share"], strict=True)):
        axes.text(101.5, place, f"{percent(share)} ({count:,})", va="center", size="small")
    axes.set_yticks(range(len(names)), texts(names))
    axes.set(xlim=(0, 100), ylim=(len(names) - 0.5, -0.5), xlabel="Missing, % of rows")
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    return axes.figure


def _patterns(found: "Profile", names: list[str]) -> Any:
    sides, marks = found.pattern_grid(names, 40)
    axes = _grid(names, marks, 2 + 0.26 * len(marks), [OBSERVED, GAP])
    axes.hlines(np.arange(len(marks) - 1) + 0.5, -0.5, len(names) - 0.5, color="white")
    axes.set_yticks(range(len(marks)), sides)
    others, rows = remainder(found, len(marks))
    axes.set(
        ylabel="Rows", xlabel=f"Not drawn: {counted(rows, 'row')} in {others}" if rows else "Gaps are orange"
    )
    return axes.figure


def _heatmap(found: "Profile", names: list[str]) -> Any:
    if len(found.correlations) < 2:
        return _remark("There is no pair of columns whose gaps can be correlated.")
    names = found.most_correlated(len(names))
    values = found.correlations.loc[names, names].to_numpy()
    axes = _grid(names, values, max(1.5 + 0.25 * len(names), 5), [OPPOSITE, "#f4f6f9", GAP], -1)
    axes.set_yticks(range(len(names)), texts(names))
    axes.hlines(np.arange(len(names) - 1) + 0.5, -0.5, len(names) - 0.5, color="white")
    for (i, j), value in np.ndenumerate(values if len(names) <= 10 else []):  # type: ignore[misc]
        colour = "white" if abs(value) > 0.8 else "black"
        axes.text(j, i, f"{round(value, 2) + 0:.2f}", ha="center", va="center", size="small", color=colour)
    axes.figure.colorbar(axes.images[0], ax=axes, label="Correlation of gaps", shrink=0.8)
    return axes.figure


def plot_convergence(model: Any) -> "Figure":
    """The change in each round of a fitted `ChainedImputer`, against its tolerance."""
    trace = getattr(model, "trace", None)
    if trace is None or not {"round", "rows", "change"} <= set(trace):
        raise ImputeError(
            f"A {type(model).__name__} has no trace of rounds. Give a fitted ChainedImputerModel."
        )
    if not (trace["change"] > 0).any():
        return _remark("No round changed the model.")
    figure = new_figure(6.5, 3.8)
    axes = figure.subplots()
    axes.set_yscale("log", nonpositive="mask")
    axes.plot(trace["round"], trace["change"], color="#aab6c3")
    for rows, name, colour in [("sample", "on a sample", OPPOSITE), ("all", "on all rows", GAP)]:
        own = trace[trace["rows"] == rows]
        if len(own):
            axes.plot(own["round"], own["change"], "o", color=colour, label=name)
    if model.getTol():
        axes.axhline(model.getTol(), color="grey", linestyle="--", label="tol")
    axes.locator_params(axis="x", integer=True)
    axes.set(
        xlabel="Round", ylabel="Largest change", title="Converged" if model.converged else "Not converged"
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure
