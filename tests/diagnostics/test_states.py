import datetime as dt

import pytest

from spark_impute import ImputeError, state_probabilities
from spark_impute.diagnostics import states
from tests.support import frame


@pytest.fixture(scope="module")
def shop(spark):
    rows = [
        ("north", "red", 1.0, ["bike"], dt.date(2020, 1, 1)),
        ("north", "red", 3.0, [], dt.date(2020, 1, 1)),
        ("north", "Missing", float("nan"), [None], None),
        (None, "red", -1.0, None, dt.date(2020, 1, 2)),
    ]
    return frame(spark, "region string, colour string, price double, basket array<string>, day date", rows)


def test_a_discrete_column_has_a_missing_state_without_cases(spark):
    buyers = spark.range(9296 + 9098).selectExpr("CAST(id >= 9296 AS INT) AS `Bike Buyer`")
    found = state_probabilities(buyers, "Bike Buyer")
    assert found[["state", "cases"]].to_numpy().tolist() == [[0, 9296], [1, 9098], ["Missing", 0]]
    assert (100 * found["probability"]).round(3).tolist() == [50.535, 49.459, 0.005]


def test_a_continuous_column_is_existing_or_missing(shop):
    found = state_probabilities(shop, "price", missing_values=[-1])
    assert found["state"].tolist() == ["Existing", "Missing"]
    assert found.loc[0, ["cases", "probability", "mean", "std", "min", "max"]].tolist() == pytest.approx(
        [2, 3 / 6, 2, 2**0.5, 1, 3]
    )


def test_the_tree_formula_gives_unseen_states_nothing(shop):
    found = state_probabilities(shop, "colour", by="region", states=["blue"])
    assert found["region"].tolist() == ["north"] * 4 + [None] * 4
    assert found["state"].tolist() == ["Missing", "blue", "red", "Missing"] * 2
    assert found["missing"].tolist() == [False, False, False, True] * 2
    north, unknown = [3 / 4 * 2 / 5, 0, 3 / 4 * 3 / 5, 0], [1 / 4 * 1 / 3, 0, 1 / 4 * 2 / 3, 0]
    assert found["probability"].tolist() == pytest.approx(north + unknown)


def test_given_priors(shop):
    found = state_probabilities(shop, "day", by=["region"], prior={"north": 0.1, None: 0.9}, discrete=True)
    assert found["state"].tolist()[:3] == [dt.date(2020, 1, 1), dt.date(2020, 1, 2), "Missing"]
    assert found["probability"].tolist() == pytest.approx(
        [0.3 / 6, 0.1 / 6, 0.2 / 6, 0.9 / 4, 1.8 / 4, 0.9 / 4]
    )
    with pytest.raises(ImputeError, match="prior is None for node None"):
        state_probabilities(shop, "colour", by="region", prior={"north": 1})


def test_not_null_removes_the_state_and_fails_on_a_gap(shop):
    found = state_probabilities(shop, "colour", not_null=True)
    assert found[["missing", "probability"]].to_numpy().tolist() == [[False, 0.25], [False, 0.75]]
    with pytest.raises(ImputeError, match="'price' is flagged not_null, but is missing in 1 of"):
        state_probabilities(shop, "price", not_null=True)


def test_absent_elements_are_not_missing(shop):
    assert state_probabilities(shop, "basket")["cases"].tolist() == [3, 1]


def test_no_rows(shop):
    assert state_probabilities(shop.limit(0), "colour")["probability"].tolist() == [1]
    assert state_probabilities(shop.limit(0), "price", by="region").empty


def test_too_many_states_are_refused(shop, monkeypatch):
    monkeypatch.setattr(states, "MAX_STATES", 2)
    with pytest.raises(ImputeError, match="discrete=False"):
        state_probabilities(shop, "price", discrete=True)
