import datetime as dt
import io

import numpy as np
import pytest

from spark_impute import ChainedImputer, ImputeError, SimpleImputer, plot_convergence, plot_imputed, profile
from tests.support import frame

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("agg")
pyplot = pytest.importorskip("matplotlib.pyplot")
ODD = r"$\nonsense$"
DAY = dt.date(2020, 1, 1)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def table(spark):
    rows = [
        (1.0, ODD, DAY),
        (2.0, ODD, DAY),
        (9.0, "b", dt.date(2021, 1, 1)),
        (None, "b", None),
        (-1.0, None, None),
    ]
    rows.append((4.0, ODD, None))
    return frame(spark, "x double, c string, day date", rows).toDF("x", ODD, "day")


@pytest.fixture(scope="module")
def found(table):
    return profile(table, missing_values=[-1])


@pytest.fixture(scope="module")
def model(table):
    names = ["x", ODD, "day"]
    return SimpleImputer(inputCols=names, outputCols=["p", "q", "r"], missingValues=[-1]).fit(table)


def drawn(figure):
    figure.savefig(io.BytesIO(), dpi=30)
    return figure.axes


def test_profile_plots_show_the_columns_with_the_most_gaps_first(found):
    gaps = np.array([[0, 0, 0]] * 3 + [[1, 1, 0], [1, 1, 1], [1, 0, 0]])
    assert drawn(found.plot("matrix"))[0].images[0].get_array().tolist() == gaps.tolist()
    assert drawn(found.plot("heatmap"))[0].images[0].get_array().data == pytest.approx(np.corrcoef(gaps.T))
    assert drawn(found.plot("patterns"))[0].get_yticklabels()[0].get_text() == "3 (50.0%)"
    bars = drawn(found.plot("bars", max_columns=2))[0].containers[1]
    assert [bar.get_width() for bar in bars] == pytest.approx([50, 100 / 3])
    with pytest.raises(ImputeError, match="give one of matrix"):
        found.plot("pie")


def test_histograms_separate_fills_from_observed_values(table, model):
    days, numbers, words = drawn(plot_imputed(table, model))
    assert [text.get_text() for text in numbers.get_legend().texts] == ["observed (4)", "imputed (2)"]
    heights, edges, _ = numbers.patches[1].get_data()
    assert (heights.max(), edges[heights.argmax()], edges[0], edges[-1]) == (100, 4, 1, 9)
    assert [[bar.get_width() for bar in bars] for bars in words.containers] == [[60, 40], [100, 0]]
    assert any(label.get_text().startswith("2020-") for label in days.get_xticklabels())


def test_boxes_span_the_quartiles(table, model):
    (axes,) = drawn(plot_imputed(table, model, ["x"], kind="box"))
    assert [set(box.get_path().vertices[:4, 1]) for box in axes.patches] == [{1, 4}, {4}]


def test_convergence_draws_the_trace(table, model):
    chained = ChainedImputer().fit(table)
    (axes,) = drawn(plot_convergence(chained))
    assert list(axes.lines[0].get_ydata()) == chained.trace["change"].tolist()
    with pytest.raises(ImputeError, match="has no trace"):
        plot_convergence(model)
