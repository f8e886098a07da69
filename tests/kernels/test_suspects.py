import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from spark_impute.kernels.columns import merge_column, summarise_column
from spark_impute.kernels.suspects import suspect_moments, suspect_numbers, suspect_words

NEED = {"counts": 500, "ranks": 500, "ends": 16}
RANDOM = np.random.default_rng(0)
AGES = RANDOM.integers(18, 90, 3_000).astype(float)
INCOMES = RANDOM.lognormal(10.8, 0.7, 3_000).round()


def summary(values):
    parts = np.array_split(np.asarray(values, dtype=float), 3)
    return merge_column([summarise_column(part, None, NEED) for part in parts], NEED)


def suspects(values):
    return {found.value: found.rows for found in suspect_numbers(summary(values))}


@pytest.mark.parametrize("code", [100_000, 99_999, 999, -999, -99.9, -1, 0, -200, 2**31 - 1, 9.96921e36, 777])
def test_a_planted_code_is_found(code):
    assert suspects(np.r_[AGES, [code] * 40]) == {code: 40}


@pytest.mark.parametrize("code", [99_999, 100_000])
def test_a_code_amid_the_values_is_found_by_its_frequency(code):
    assert suspects(np.r_[INCOMES, [code] * 150]) == {code: 150}


def test_families_both_ends_and_tiny_tables():
    assert suspects(np.r_[AGES, [998] * 5, [999] * 9, [-1] * 7]) == {998: 5, 999: 9, -1: 7}
    assert suspects([23, 31, 45, 100_000, 52]) == {100_000: 1}
    assert suspects([0, 1] * 20 + [99] * 3) == {99: 3}


@pytest.mark.parametrize(
    "values",
    [
        AGES,
        INCOMES,
        np.where(RANDOM.random(3_000) < 0.9, 0, INCOMES),
        RANDOM.poisson(4, 3_000),
        RANDOM.normal(size=3_000),
        RANDOM.standard_cauchy(3_000),
        RANDOM.integers(-1, 30, 3_000),
        RANDOM.integers(0, 1_000, 30_000),
        RANDOM.choice([0, 25, 50, 75, 100], 3_000),
        RANDOM.choice([1, 10, 100, 1_000, 10_000], 3_000),
        [5] * 9,
        [0, 1] * 3,
    ],
)
def test_honest_columns_are_left_alone(values):
    assert suspects(values) == {}


def test_stock_dates():
    days = np.r_[np.arange(18_000, 19_000), [-25_567] * 3, 2_932_896]
    assert {found.value for found in suspect_moments(summary(days), 1)} == {-25_567, 2_932_896}
    assert suspect_moments(summary(np.arange(0, 9_000, 30)), 1) == []


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["male", "female", "NA", " ?", " ?", ""], [" ?", "", "NA"]),
        (["US", "DE", "NA"], []),
        (["None", "Brick", "-999"], ["-999"]),
    ],
)
def test_words(words, expected):
    found = suspect_words(summarise_column(pa.array(words), None, {"counts": 10}))
    assert [suspect.value for suspect in found] == expected


def test_public_tables(data_dir):
    air = pd.read_csv(data_dir / "raw/AirQualityUCI.csv", sep=";", decimal=",").iloc[:, 2:15]
    assert [suspects(air[name]) for name in air] == [{-200: (air[name] == -200).sum()} for name in air]
    pima = pd.read_csv(data_dir / "raw/pima-indians-diabetes.csv", header=None)
    assert [suspects(pima[n]) for n in (0, 2, 5, 7, 8)] == [{}, {0: 35}, {0: 11}, {}, {}]
    for name in ("adult", "ames", "spambase", "california_housing"):
        numbers = pd.read_parquet(data_dir / f"{name}.parquet").select_dtypes("number")
        assert [column for column in numbers if suspects(numbers[column])] == []
