"""The ``profile`` and ``compare`` commands."""

import io
import sys
from argparse import Namespace
from importlib.util import find_spec
from pathlib import PurePath
from typing import TYPE_CHECKING

import spark_impute
from spark_impute.diagnostics.text import printable
from spark_impute.etl.arguments import source_config, spark_config
from spark_impute.etl.config import Source
from spark_impute.etl.config_file import convert
from spark_impute.etl.errors import ConfigError, plain_errors
from spark_impute.etl.locating import locate
from spark_impute.etl.progress import Progress
from spark_impute.etl.session import spark_session
from spark_impute.etl.staging import WHOLE, Staging
from spark_impute.etl.storage import Location
from spark_impute.etl.summary import reading_notes

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_IMAGE_FORMATS = ("png", "svg", "pdf")


def diagnose(flags: Namespace) -> None:
    """Print the profile of a table or the comparison of methods on it, and write the file asked for."""
    source: Source = convert(source_config(flags), Source, "source")
    is_profile = flags.command == "profile"
    path = flags.html if is_profile else flags.plot
    image_format = _image_format(path) if path and not is_profile else None
    with spark_session(spark_config(flags), flags.verbose) as spark, plain_errors():
        from spark_impute.core.caching import cached
        from spark_impute.etl.sources import named_locations, read_source

        target = locate(spark, path) if path else None
        if target:
            _refuse_losses(target, named_locations(spark, source), flags.overwrite)
        with Progress(spark).step(flags.command):
            opened = read_source(spark, source)
            with cached(opened.table, unless=is_profile or not opened.delimited) as table:
                text, content = _profile(table, flags) if is_profile else _compare(table, flags, image_format)
        for note in reading_notes(opened.tokens, opened.notes):
            print(printable(note), file=sys.stderr if is_profile and flags.json else sys.stdout)
        print("\n".join(map(printable, text.split("\n"))))
        if target:
            with Staging(target) as staging:
                staging.new.write([content])
                staging.publish([WHOLE])
            print(printable(f"Wrote {path}"), file=sys.stderr)


def _profile(table: "DataFrame", flags: Namespace) -> tuple[str, bytes]:
    found = spark_impute.profile(table)
    page = found.to_html(f"Missing values in {PurePath(flags.input).name}") if flags.html else ""
    return found.to_json() if flags.json else str(found), page.encode()


def _compare(table: "DataFrame", flags: Namespace, image_format: str | None) -> tuple[str, bytes]:
    found, image = spark_impute.compare_imputers(table, cols=flags.column), io.BytesIO()
    if image_format:
        found.plot().savefig(image, format=image_format, bbox_inches="tight")
    return str(found), image.getvalue()


def _image_format(path: str) -> str:
    if find_spec("matplotlib") is None:
        raise ConfigError(
            "--plot needs matplotlib. Install it with: pip install matplotlib (the [plot] extra)"
        )
    suffix = PurePath(path).suffix.lower().lstrip(".")
    if suffix not in _IMAGE_FORMATS:
        raise ConfigError(f"--plot: '{path}' must end in one of .{', .'.join(_IMAGE_FORMATS)}.")
    return suffix


def _refuse_losses(target: Location, inputs: list[Location], overwrite: bool) -> None:
    if any(map(target.overlaps, inputs)):
        raise ConfigError(f"Refused: '{target.uri}' is the input or lies inside it. Name another file.")
    if target.is_dir():
        raise ConfigError(f"'{target.uri}' is a folder. Name a file.")
    if target.exists() and not overwrite:
        raise ConfigError(f"'{target.uri}' already exists. To replace it, pass --overwrite.")
