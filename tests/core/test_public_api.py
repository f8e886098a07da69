import inspect
import subprocess
import sys

import pytest
from pyspark.ml.param import Params

import spark_impute

CLASSES = [getattr(spark_impute, name) for name in spark_impute.__all__]
STAGES = {cls.__name__: cls for cls in CLASSES if inspect.isclass(cls) and issubclass(cls, Params)}


@pytest.mark.parametrize("name", [name for name in STAGES if not name.endswith("Model")])
def test_signatures_params_and_accessors_agree(name):
    stage = STAGES[name]()
    params = {param.name for param in stage.params} - {"stages"}
    accepted = set()
    for parameter in inspect.signature(type(stage)).parameters.values():
        shared = parameter.kind is parameter.VAR_KEYWORD
        accepted |= set(parameter.annotation.__args__[0].__annotations__) if shared else {parameter.name}
    assert (
        accepted - {"params"} == params
    )  # Spark reserves that name, so BoostedImputer keeps it as treeParams
    for param in params:
        assert hasattr(stage, f"get{param[0].upper()}{param[1:]}")
        assert hasattr(stage, f"set{param[0].upper()}{param[1:]}")


def test_none_unsets_and_defaults_do_not_count_as_set():
    imputer = spark_impute.SimpleImputer(strategy="median", inputCols=None)
    assert (imputer.isSet("strategy"), imputer.isSet("relativeError"), imputer.isSet("inputCols")) == (
        True,
        False,
        False,
    )
    assert imputer.copy({imputer.strategy: "mode"}).getStrategy() == "mode"
    assert imputer.setStrategy(None).getStrategy() == "auto"


def test_without_pyspark_the_error_says_what_to_install():
    code = "import sys; sys.modules['pyspark'] = None; from spark_impute import SimpleImputer"
    assert (
        "pip install 'pyspark"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
