"""Finds stages by their public names, checks their Params and builds them.

A stage is a table with a ``name`` and Params. A Param can be such a table too: another stage, a rule
such as ``Expr``, or a learner named in full, such as ``pyspark.ml.regression.GBTRegressor``.
"""

import ast
import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import spark_impute
from spark_impute.etl.errors import ConfigError, suggest

Spec = dict[str, Any]
_LEARNERS = "pyspark.ml."


def check_stages(specs: list[Spec]) -> None:
    """Refuse an unknown stage or Param, without importing Spark."""
    names = [name for name in spark_impute.__all__ if name[0].isupper()]
    for position, stage in enumerate(specs):
        if not _is_spec(stage):
            name = str(stage.get("name", ""))
            raise ConfigError(f"stages.{position}.name: {name!r} is not a stage. {suggest(name, names)}")
    for key, spec in _walk(specs, "stages"):
        home = spark_impute._HOME.get(spec["name"])
        if home and (valid := _declared_params(f"spark_impute.{home}", spec["name"])):
            _check_params(spec, valid, key)


def needs_spark(specs: list[Spec]) -> bool:
    """Whether a stage holds one of Spark's own, which cannot be built before the JVM is up."""
    return any(spec["name"].startswith(_LEARNERS) for _, spec in _walk(specs, "stages"))


def build_stages(specs: list[Spec]) -> list[Any]:
    """The stages that ``specs`` describe."""
    stages = [_build(spec, f"stages.{position}") for position, spec in enumerate(specs)]
    for position, stage in enumerate(stages):
        if not (hasattr(stage, "fit") or hasattr(stage, "transform")):
            raise ConfigError(f"stages.{position}.name: '{type(stage).__name__}' is not a stage.")
    return stages


def _is_spec(value: Any) -> bool:
    name = value.get("name") if isinstance(value, dict) else None
    return isinstance(name, str) and (
        name.startswith(_LEARNERS) or (name in spark_impute.__all__ and name[0].isupper())
    )


def _walk(value: Any, key: str) -> Iterator[tuple[str, Spec]]:
    if _is_spec(value):
        yield key, value
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk(item, f"{key}.{name}")


def _declared_params(module: str, name: str) -> list[str]:
    """The Params of one of our classes and its bases, read from the source: importing takes seconds."""
    loader: Any = getattr(find_spec(module), "loader", None) if module.startswith("spark_impute.") else None
    for node in ast.parse((loader and loader.get_source(module)) or "").body:
        if isinstance(node, ast.ImportFrom) and any(alias.name == name for alias in node.names):
            return _declared_params(node.module or "", name)
        if isinstance(node, ast.ClassDef) and node.name == name:
            lines = [
                ast.unparse(member) for member in node.body if isinstance(member, ast.Assign | ast.AnnAssign)
            ]
            own = re.findall(r"^(\w+)[^=\n]*= \w*Param\b", "\n".join(lines), re.M)
            methods = (member for member in node.body if isinstance(member, ast.FunctionDef))
            own += [arg.arg for each in methods if each.name == "__init__" for arg in each.args.kwonlyargs]
            bases = (ast.unparse(base).partition("[")[0] for base in node.bases)
            return own + [param for base in bases for param in _declared_params(module, base)]
    return []


def _check_params(spec: Spec, valid: list[str], key: str) -> None:
    for param in spec:
        if param != "name" and param not in valid:
            raise ConfigError(f"{key}.{param}: {spec['name']} has no such Param. {suggest(param, valid)}")


def _build(value: Any, key: str) -> Any:
    if isinstance(value, list):
        return [_build(item, f"{key}.{position}") for position, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    params = {name: _build(item, f"{key}.{name}") for name, item in value.items()}
    if not _is_spec(value):
        return params
    module, _, name = params.pop("name").rpartition(".")
    try:
        stage = getattr(import_module(module or "spark_impute"), name)
    except (AttributeError, ImportError) as error:
        raise ConfigError(f"{key}.name: {error}") from None
    if module:
        _check_params(value, list(inspect.signature(stage).parameters), key)
    try:
        return stage(**params)
    except (TypeError, ValueError) as error:
        raise ConfigError(f"{key}: {error}") from None
