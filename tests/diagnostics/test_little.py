import numpy as np
import pandas as pd
import pytest

from spark_impute import ImputeError, little_mcar_test
from spark_impute.diagnostics import little
from tests.diagnostics.little_by_the_book import by_the_book, correlated
from tests.support import frame


def numbers(spark, table, names=None):
    names = [f"c{j}" for j in range(table.shape[1])] if names is None else names
    return frame(spark, ", ".join(f"`{name}` double" for name in names), table.tolist())


@pytest.mark.parametrize(
    ("name", "statistic", "df", "p_value"),
    [("enders", 14.63166, 5, 0.01205778), ("airquality", 35.1062, 14, 0.001418)],
)
def test_published_values(spark, data_dir, name, statistic, df, p_value):
    table = pd.read_csv(data_dir / f"{name}.csv")
    found = little_mcar_test(numbers(spark, table.to_numpy(float), table.columns))
    assert found.statistic == pytest.approx(statistic, abs=1e-4)
    assert found.p_value == pytest.approx(p_value, abs=1e-6)
    assert (found.df, found.patterns) == (df, 4)
    assert "evidence against MCAR:" in found.verdict and "MNAR" in found.verdict


def test_scales_sentinels_and_useless_columns_change_nothing(spark):
    table = correlated(0, 200, 3, [0, 0.2, 0.3])
    df = numbers(spark, table).selectExpr(
        "c0 * 1e12 AS `a.b`",
        "c1 * 1e-9 AS tiny",
        "nanvl(c2 + 1e6, -999) AS far",
        "2 * c0 - c1 + c2 AS total",
        "c1 AS copy",
        "7 AS constant",
        "CAST(NULL AS DOUBLE) AS empty",
        "'x' AS text",
        "array(1) AS list",
    )
    found = little_mcar_test(df, missing_values=[-999])
    assert (found.statistic, found.df) == pytest.approx(by_the_book(table), rel=1e-6)
    assert found.columns == ["a.b", "tiny", "far"]
    assert set(found.left_out) == {"total", "copy", "constant", "empty", "text", "list"}
    assert "Left out (other columns determine its values): total, copy" in str(found)
    assert found.verdict.startswith("There is no evidence against MCAR")


def test_a_table_larger_than_the_sample_is_tested_on_all_rows(spark, monkeypatch):
    monkeypatch.setattr(little, "SAMPLE_ROWS", 1_000)
    monkeypatch.setattr(little, "_KEY_BITS", 3)
    table = correlated(1, 4_000, 4, [0, 0.1, 0.1, 0.1])
    table[table[:, 0] > 1, 3] = np.nan
    df = numbers(spark, table).selectExpr("*", "c0 + c1 AS total").repartition(2)
    found = little_mcar_test(df)
    statistic, degrees = by_the_book(table, 60)
    assert (found.statistic, found.df, found.rows) == pytest.approx((statistic, degrees, 4_000), rel=1e-3)
    assert found.effect_size == pytest.approx(np.sqrt((statistic - degrees) / 4_000), rel=1e-3)
    assert list(found.left_out) == ["total"]
    best = found.explanations.iloc[0]
    gap = np.isnan(table[:, 3])
    assert (best["column"], best["predictor"], best["rows"]) == ("c3", "c0", gap.sum())
    assert best["difference"] == pytest.approx(
        (table[gap, 0].mean() - table[~gap, 0].mean()) / table[:, 0].std()
    )
    assert "Where c3 is missing, c0 is" in str(found)


def test_when_every_row_has_its_own_pattern_single_columns_still_speak(spark):
    table = correlated(2, 600, 30, np.r_[0, [0.25] * 29])
    table[table[:, 0] > 0.5, 1] = np.nan
    found = little_mcar_test(numbers(spark, table))
    assert found.patterns > 590 and found.sparse
    assert "single columns give evidence against it" in found.verdict and "little power" in found.verdict


def test_no_gaps_leave_nothing_to_test(spark):
    found = little_mcar_test(numbers(spark, correlated(3, 20, 2, 0)))
    assert (found.statistic, found.df, found.p_value, found.patterns) == (0, 0, 1, 1)
    assert "nothing to test" in str(found)


def test_refusals(spark):
    df = spark.range(0).selectExpr("id", "id AS other", "'x' AS text")
    with pytest.raises(ImputeError, match="'text' is left out"):
        little_mcar_test(df, ["id", "text"])
    with pytest.raises(ImputeError, match="has none"):
        little_mcar_test(df)
    with pytest.raises(ImputeError, match="alpha"):
        little_mcar_test(df, alpha=5)
    with pytest.raises(ImputeError, match="at most 200 columns"):
        little_mcar_test(df.selectExpr(*(f"id AS c{j}" for j in range(201))))
