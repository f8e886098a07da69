"""Turns a TOML file and ``--set`` overrides into a checked :class:`Job`."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from spark_impute.etl.config import Job
from spark_impute.etl.errors import ConfigError, suggest
from spark_impute.etl.stages import check_stages

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SQL_STRING_OR_VARIABLE = re.compile(rf"""(['"])(?:\\.|(?!\1).)*\1|{_VARIABLE.pattern}""", re.S)
_SQL_KEYS = ("where", "sql")
_WORDS = {
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list",
    dict: "a table",
}


def load_job(path: str, overrides: Sequence[str] = ()) -> Job:
    """Read the job in the TOML file at ``path``, after applying ``KEY=VALUE`` overrides."""
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"Cannot read the config '{path}': {error.strerror}.") from None
    except ValueError as error:
        raise ConfigError(f"'{path}' is not valid TOML: {error}.") from None
    known = {*_table(document.get("vars", {}), "vars"), *_VARIABLE.findall(str(document))}
    known.update(_VARIABLE.findall(" ".join(overrides)))
    for override in overrides:
        _override(document, override, known)
    variables = {name: str(value) for name, value in document.pop("vars", {}).items()}
    document = _substitute(document, variables, "")
    spark = _flatten(_table(document.get("spark", {}), "spark"))
    return build_job({**document, "vars": variables, "spark": spark})


def build_job(document: dict[str, Any]) -> Job:
    """Check a config given as nested dicts, and return it as a job."""
    job: Job = convert(document, Job, "")
    check_stages(job.stages)
    return job


def convert(value: Any, annotation: Any, key: str) -> Any:
    """Check ``value``, found at ``key``, against a type, and build the dataclasses in it."""
    if annotation is Any:
        return value
    is_union = get_origin(annotation) in (Union, UnionType)
    options = [t for t in (get_args(annotation) if is_union else [annotation]) if t is not NoneType]
    for option in options:
        shape, arguments = _shape(option), get_args(option)
        if type(value) is not shape and (type(value), shape) != (int, float):
            continue
        if isinstance(option, type) and is_dataclass(option):
            return _section(value, option, key)
        if shape is list:
            return [convert(item, arguments[0], f"{key}.{i}") for i, item in enumerate(value)]
        if shape is dict:
            return {name: convert(v, arguments[1], f"{key}.{name}") for name, v in value.items()}
        if arguments and value not in arguments:
            raise ConfigError(f"{key}: '{value}' is not valid. {suggest(value, arguments)}")
        return value
    expected = " or ".join(_WORDS[_shape(option)] for option in options)
    raise ConfigError(f"{key}: expected {expected}, not {value!r}.")


def _shape(annotation: Any) -> Any:
    if is_dataclass(annotation):
        return dict
    origin = get_origin(annotation)
    return str if origin is Literal else origin or annotation


def _table(value: Any, key: str) -> dict[str, Any]:
    return dict(convert(value, dict[str, Any], key))


def _section(table: dict[str, Any], section: type, key: str) -> Any:
    hints = get_type_hints(section)
    prefix = f"{key}." if key else ""
    for name in table:
        if name not in hints:
            raise ConfigError(f"{prefix}{name}: unknown key. {suggest(name, hints)}")
    for item in fields(section):
        if item.default is item.default_factory is MISSING and item.name not in table:
            raise ConfigError(f"{prefix}{item.name}: this section is required.")
    return section(**{name: convert(v, hints[name], prefix + name) for name, v in table.items()})


def _flatten(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Join nested tables into dotted names, since TOML nests an unquoted ``spark.sql.x``."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        nested = isinstance(value, dict)
        flat.update(_flatten(value, f"{prefix}{name}.") if nested else {prefix + name: value})
    return flat


def _override(document: dict[str, Any], override: str, variables: set[str]) -> None:
    key, equals, text = override.partition("=")
    if not equals:
        raise ConfigError(f"--set {override}: expected KEY=VALUE.")
    if "." not in key or key.startswith("vars."):
        name = key.removeprefix("vars.")
        if name not in variables:
            raise ConfigError(f"--set {key}: no such variable. {suggest(name, sorted(variables))}")
        document.setdefault("vars", {})[name] = text
        return
    *parents, last = ["spark", key] if key.startswith("spark.") else key.split(".")
    node: Any = document
    try:
        for part in parents:
            node = node[int(part)] if isinstance(node, list) else node.setdefault(part, {})
        node[int(last) if isinstance(node, list) else last] = _parse(text, last)
    except (AttributeError, IndexError, TypeError, ValueError):
        raise ConfigError(
            f"--set {key}: the config has no such place. Lists count from 0, as in stages.0.name."
        ) from None


def _parse(text: str, key: str) -> Any:
    """A TOML value if ``text`` is one, else the text itself."""
    if key in ("path", "table", "load", "save", "where"):
        return text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _substitute(value: Any, variables: dict[str, str], key: str) -> Any:
    """Replace each ``${name}`` in the strings beneath ``value``."""
    if isinstance(value, dict):
        return {k: _substitute(v, variables, f"{key}.{k}".lstrip(".")) for k, v in value.items()}
    if isinstance(value, list):
        return [_substitute(item, variables, key) for item in value]
    if not isinstance(value, str):
        return value
    for name in _VARIABLE.findall(value):
        if name not in variables:
            raise ConfigError(f"{key}: ${{{name}}} has no value. Give it with --set {name}=VALUE.")
    if key.rpartition(".")[2] in _SQL_KEYS:
        return _bind(value, variables)
    return _VARIABLE.sub(lambda match: variables[match[1]], value)


def _bind(sql: str, variables: dict[str, str]) -> str:
    """Write variables into SQL as the content of string literals, so that none becomes code."""

    def escaped(variable: re.Match[str]) -> str:
        return re.sub(r"""['"\\$]""", lambda m: f"\\u{ord(m[0]):04x}", variables[variable[1]])

    def literal(match: re.Match[str]) -> str:
        return _VARIABLE.sub(escaped, match[0] if match[1] else f"'{match[0]}'")

    return _SQL_STRING_OR_VARIABLE.sub(literal, sql)
