"""The observed values of a column beside the values that a model fills in, from one scan of all rows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from pyspark.sql import DataFrame

from spark_impute.core.errors import ImputeError
from spark_impute.core.fields import Field
from spark_impute.core.shared_params import ImputerParams
from spark_impute.core.summarise import summarise
from spark_impute.core.table import Table
from spark_impute.diagnostics.grids import GAP, OPPOSITE
from spark_impute.diagnostics.plots import new_figure, texts
from spark_impute.diagnostics.selection import Selection
from spark_impute.kernels.columns import Need, Summary, as_doubles, fold_columns, merge_columns
from spark_impute.kernels.tally import at_rank, item

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PANELS, _LEVELS, _TALLY = 12, 10, 4_000
_SIDES = (("observed", OPPOSITE), ("imputed", GAP))


def plot_imputed(
    df: DataFrame, model: Any, cols: Sequence[str] | None = None, *, kind: str = "hist"
) -> "Figure":
    """Compares, for each column of `df`, the observed values with those that a fitted imputer fills in.

    `kind` is `hist` or `box`; categories are always drawn as bars. Without `cols`, the 12 columns with the
    most fills are drawn.
    """
    if kind not in ("hist", "box"):
        raise ImputeError(f"kind is {kind!r}; give hist or box.")
    if not isinstance(model, ImputerParams) or not hasattr(model, "transform"):
        raise ImputeError(f"plot_imputed takes a fitted imputer, not a {type(model).__name__}.")
    found = _summaries(df, model, cols)
    if cols is None:
        found = sorted((own for own in found if own[2][1]["rows"]), key=lambda own: -own[2][1]["rows"])[
            :_PANELS
        ]
    if not found:
        raise ImputeError("The model filled no gap in this data, so there is nothing to compare.")
    across = min(len(found), 3)
    down = -(-len(found) // across)
    figure = new_figure(4 * across, 2.9 * down)
    for place, (name, field, pair) in enumerate(found, 1):
        axes = figure.add_subplot(down, across, place)
        axes.set_title(texts([name])[0])
        axes.spines[["top", "right"]].set_visible(False)
        (_shares if field.categorical else _histogram if kind == "hist" else _boxes)(axes, field, pair)
    return figure


def _summaries(
    df: DataFrame, model: Any, cols: Sequence[str] | None
) -> list[tuple[str, Field, list[Summary]]]:
    """By column: its name, its filled form, and summaries of its observed and of its imputed values."""
    Selection(df, None, "plot_imputed")
    table = Table(df, model._sentinels(), strict=False)
    if cols is None:
        fields = [
            field for field in table.columns if field.name in getattr(model, "filledCols", [field.name])
        ]
    else:
        fields = [table.column(name, "cols") for name in ([cols] if isinstance(cols, str) else cols)]
    outputs = dict(zip(map(table.find, model._inputs() or []), model._outputs() or [], strict=False))
    coded = {table.find(name) for name in model.getCategoricalCols() or []}
    flags = table.attach(*(field.missing for field in fields))
    after = Table(model.transform(table.df.toDF(*table.names, *flags)))
    filled = [after.column(outputs.get(field, field.name)) for field in fields]
    filled = [
        after.update(new, categorical=True) if old in coded else new
        for old, new in zip(fields, filled, strict=True)
    ]
    read, needs = [], []
    for field, flag in zip(filled, flags, strict=True):
        read += [(f"IF({test}, {field.stored}, NULL)", field.codec.storage) for test in (f"NOT {flag}", flag)]
        needs += [Need(counts=_TALLY) if field.categorical else Need(ranks=_TALLY, range=True)] * 2
    found = summarise(after.df, read, fold_columns, merge_columns, needs) if fields else None
    return (
        [(fields[j].name, field, found[2 * j : 2 * j + 2]) for j, field in enumerate(filled)] if found else []
    )


def _present(pair: list[Summary]) -> list[tuple[Summary, str, str]]:
    """The sides that have values, each with its label and colour."""
    sides = zip(pair, _SIDES, strict=True)
    return [(own, f"{name} ({own['rows']:,})", colour) for own, (name, colour) in sides if own["rows"]]


def _label_times(axis: Any, field: Field) -> None:
    codec = field.codec
    if codec.family == "time":
        axis.get_major_locator().set_params(nbins=3)
        axis.set_major_formatter(
            lambda value, _: str(codec.present(codec.nearest(value)))[:16].replace(" ", "\n")
        )


def _histogram(axes: "Axes", field: Field, pair: list[Summary]) -> None:
    sides = _present(pair)
    if not sides:
        return
    low, high = float(min(own["min"] for own, _, _ in sides)), float(max(own["max"] for own, _, _ in sides))
    bins = int(np.clip(2 * pair[0]["rows"] ** (1 / 3), 8, 40))
    edges = np.histogram_bin_edges([], bins, (low, high))
    if field.codec.scale == 0 and high - low < 1e6:  # as many whole numbers in each bin
        step = (high - low) // bins + 1
        edges = np.arange(low - 0.5, high + step, step)
    for own, name, colour in sides:
        shares = 100 * own["ranks"]["weights"] / own["rows"]
        heights, _ = np.histogram(as_doubles(own["ranks"]["values"]), edges, weights=shares)
        axes.stairs(heights, edges, fill=True, alpha=0.55, color=colour, label=name)
    axes.set_ylabel("% of values")
    axes.legend(frameon=False, fontsize="small")
    _label_times(axes.xaxis, field)


def _boxes(axes: "Axes", field: Field, pair: list[Summary]) -> None:
    """Boxes from quartile to quartile, with whiskers to the extremes."""
    for place, (own, name, colour) in enumerate(_present(pair)):
        quartiles = [at_rank(own["ranks"], own["rows"] * share) for share in (0.25, 0.5, 0.75)]
        marks = map(float, [own["min"], *quartiles, own["max"]])
        box: dict[str, Any] = dict(
            zip(["whislo", "q1", "med", "q3", "whishi"], marks, strict=True), label=name
        )
        look: dict[str, Any] = {
            "boxprops": {"facecolor": colour, "alpha": 0.55},
            "medianprops": {"color": "black"},
        }
        axes.bxp([box], [place], widths=0.5, patch_artist=True, showfliers=False, **look)
    _label_times(axes.yaxis, field)


def _shares(axes: "Axes", field: Field, pair: list[Summary]) -> None:
    sides = _present(pair)
    shares = [
        {
            item(own["counts"]["values"], n): 100 * count / own["rows"]
            for n, count in enumerate(own["counts"]["weights"])
        }
        for own, _, _ in sides
    ]
    known = dict.fromkeys(level for own in shares for level in own)
    levels = sorted(known, key=lambda level: -sum(own.get(level, 0) for own in shares))[:_LEVELS]
    for place, (own, (_, name, colour)) in enumerate(zip(shares, sides, strict=True)):
        lengths = [own.get(level, 0) for level in levels]
        axes.barh(
            np.arange(len(levels)) + 0.4 * place - 0.2, lengths, 0.4, alpha=0.7, color=colour, label=name
        )
    axes.set_yticks(range(len(levels)), texts(map(field.codec.present, levels)))
    axes.invert_yaxis()
    axes.set_xlabel("% of values" if len(known) <= _LEVELS else f"% of values; the {_LEVELS} most frequent")
    if sides:
        axes.legend(frameon=False, fontsize="small")
