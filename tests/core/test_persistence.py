import json
import shutil

import pytest
from pyspark.ml import Pipeline, PipelineModel

from spark_impute import (
    ChainedImputer,
    ChainedImputerModel,
    ColumnImputer,
    ColumnImputerModel,
    ImputeError,
    SimpleImputer,
    SimpleImputerModel,
)
from spark_impute.core.persistence import load
from tests.support import frame


@pytest.fixture(scope="module")
def df(spark):
    return frame(spark, "x double, y double", [(1.0, 2.0), (2.0, 4.0), (3.0, 6.0), (2.5, None)])


@pytest.fixture(scope="module")
def original(df, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model"
    ChainedImputer().fit(df).save(str(path))
    return path


@pytest.fixture
def saved(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model", ignore=shutil.ignore_patterns("*.crc"))


def rewrite_metadata(path, **changes):
    (file,) = path.glob("metadata/part-*")
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_the_class_is_recorded_by_its_public_name(saved):
    (file,) = saved.glob("metadata/part-*")
    assert json.loads(file.read_text())["class"] == "spark_impute.ChainedImputerModel"


def test_a_model_is_replaced_only_when_asked_also_by_itself(saved, df):
    model = ChainedImputerModel.load(str(saved))
    with pytest.raises(ImputeError, match="already exists"):
        model.save(str(saved))
    model.write().overwrite().save(str(saved))
    assert load(str(saved)).transform(df).collect()[-1].y == pytest.approx(5, abs=0.01)


def test_what_cannot_be_saved_replaces_nothing(saved):
    with pytest.raises(ImputeError, match="cannot be saved"):
        SimpleImputer(fillValues={"x": object()}).write().overwrite().save(str(saved))
    assert ChainedImputerModel.load(str(saved)).filledCols == ["x", "y"]


@pytest.mark.parametrize("part", ["metadata", "data"])
@pytest.mark.parametrize("damage", ["lost", "cut"])
def test_a_damaged_model_does_not_load(saved, part, damage):
    (file,) = saved.glob(f"{part}/part-*")
    if damage == "lost":
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(ImputeError, match="not a complete saved stage"):
        ChainedImputerModel.load(str(saved))


def test_another_class_or_a_newer_format_is_named(saved):
    with pytest.raises(
        ImputeError, match=r"holds a spark_impute\.ChainedImputerModel, not a SimpleImputerModel"
    ):
        SimpleImputerModel.load(str(saved))
    rewrite_metadata(saved, formatVersion=99)
    with pytest.raises(ImputeError, match=r"format version 99.*Upgrade"):
        ChainedImputerModel.load(str(saved))


def test_load_takes_sparks_own_containers(df, tmp_path):
    Pipeline(stages=[SimpleImputer()]).fit(df).save(str(tmp_path / "pipeline"))
    model = load(str(tmp_path / "pipeline"))
    assert isinstance(model, PipelineModel)
    assert model.stages[0].fillValues == {"x": 2.125, "y": 4.0}


def test_a_path_with_wildcard_characters_loads_what_was_saved_there(df, tmp_path):
    path = str(tmp_path / "run[1]{a}*")
    ColumnImputer(rules={"y": ChainedImputer()}).fit(df).save(path)
    assert ColumnImputerModel.load(path).transform(df).collect()[3].y == pytest.approx(5, abs=0.01)
