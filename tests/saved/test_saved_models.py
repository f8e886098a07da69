"""Models that Spark 3.5 saved in each format version still load, and give what they gave then."""

import json

import pytest

import spark_impute
from spark_impute.core.persistence import FORMAT_VERSION
from tests.saved.make_models import FOLDER, output

SAVED = {
    f"format-{version}/{name}": record
    for version in range(1, FORMAT_VERSION + 1)
    for name, record in json.loads((FOLDER / f"format-{version}/outputs.json").read_text()).items()
}


@pytest.mark.parametrize("path", SAVED)
def test_a_saved_model_gives_what_it_gave(spark, path):
    model = getattr(spark_impute, SAVED[path]["class"]).load(str(FOLDER / path))
    assert output(model, spark) == pytest.approx(SAVED[path]["output"])


def test_every_model_class_has_a_saved_one():
    classes = {name for name in spark_impute.__all__ if name.endswith("Model")}
    assert classes - {record["class"] for record in SAVED.values()} == {"BaseImputerModel", "ImputerModel"}
