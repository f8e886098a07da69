"""The ``profile`` and ``compare`` commands."""

import io
import sys
from argparse import Namespace
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import PurePath

import spark_impute
from spark_impute.etl.arguments import source_config, spark_config
from spark_impute.etl.config import Source
from spark_impute.etl.config_file import convert
from spark_impute.etl.errors import ConfigError, plain_errors
from spark_impute.etl.progress import Progress
from spark_impute.etl.session import spark_session
from spark_impute.etl.staging import WHOLE, Staging
from spark_impute.etl.storage import Location, locate
from spark_impute.etl.summary import printable, reading_notes

_IMAGE_FORMATS = ("png", "svg", "pdf")


def diagnose(flags: Namespace) -> None:
    """Print the profile of a table or the comparison of methods on it, and write the file asked for."""
    source: Source = convert(source_config(flags), Source, "source")
    is_profile = flags.command == "profile"
    path = flags.html if is_profile else flags.plot
    image_format = None if is_profile or not path else _image_format(path)
    with spark_session(spark_config(flags), flags.verbose) as spark, plain_errors(), ExitStack() as cleanup:
        from spark_impute.etl.frames import cached
        from spark_impute.etl.sources import named_locations, read_source

        target = locate(spark, path) if path else None
        if target:
            _refuse_losses(target, named_locations(spark, source), flags.overwrite)
        with Progress(spark).step(flags.command):
            opened = read_source(spark, source)
            table = cleanup.enter_context(cached(opened.table)) if opened.delimited else opened.table
            result = spark_impute.profile(table) if is_profile else spark_impute.compare_imputers(table)
        as_json = is_profile and flags.json
        for note in reading_notes(opened.tokens, opened.notes):
            print(printable(note), file=sys.stderr if as_json else sys.stdout)
        print(result.to_json() if as_json else "\n".join(map(printable, str(result).split("\n"))))
        if target:
            content = io.BytesIO(result.to_html().encode() if is_profile else b"")
            if not is_profile:
                result.plot().savefig(content, format=image_format, bbox_inches="tight")
            with Staging(target) as staging:
                staging.new.write([content.getvalue()])
                staging.publish([WHOLE])
            print(printable(f"Wrote {path}"), file=sys.stderr)


def _image_format(path: str) -> str:
    if find_spec("matplotlib") is None:
        raise ConfigError("--plot needs matplotlib. Install it with: pip install 'spark-impute[plot]'")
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
