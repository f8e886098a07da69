"""The flags of the command line, and the config that they stand for."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace, RawDescriptionHelpFormatter
from typing import Any, get_args

from spark_impute.etl.config import EVERY_COLUMN, EXTENSIONS, Format, extension
from spark_impute.etl.errors import ConfigError

METHODS: dict[str, dict[str, Any]] = {
    "chained": {"name": "ChainedImputer"},
    "pmm": {"name": "ChainedImputer", "method": "pmm"},
    "simple": {"name": "SimpleImputer"},
    "mean": {"name": "SimpleImputer"},
    "median": {"name": "SimpleImputer", "strategy": "median"},
    "mode": {"name": "SimpleImputer", "strategy": "mode"},
    "random": {"name": "RandomImputer"},
    "knn": {"name": "KNNImputer"},
    "boosted": {"name": "BoostedImputer"},
    "auto": {"name": "AutoImputer"},
}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_EPILOG = """examples:
  spark-impute profile survey.csv
  spark-impute fill survey.csv filled.csv --missing=-999
  spark-impute run conf/nightly_apply.toml --set date=2024-05-01

exit codes: 0 done, 1 crash, 2 bad config or flags, 3 failed check, 4 bad data"""


def make_parser() -> ArgumentParser:
    """The parser of ``spark-impute``."""
    parser = ArgumentParser(
        prog="spark-impute",
        description="Fill the missing values of a table, on Apache Spark.",
        epilog=_EPILOG,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, purpose: str) -> ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        sub.add_argument("-v", "--verbose", action="store_true", help="show Spark's log and tracebacks")
        if name != "run":
            _add_input(sub)
        return sub

    _add_fill(command("fill", "fill the gaps of a file, and write the result"))
    profile = command("profile", "show what is missing, and in what patterns")
    profile.add_argument("--html", metavar="FILE", help="also write a report")
    profile.add_argument("--json", action="store_true", help="print JSON instead of text")
    compare = command("compare", "score the methods by hiding known cells")
    compare.add_argument("--column", action="append", metavar="NAME", help="score this column; repeatable")
    compare.add_argument("--plot", metavar="FILE", help="also draw the scores, as .png, .svg or .pdf")
    for sub in (profile, compare):
        sub.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    run = command("run", "run the job that a TOML file describes")
    run.add_argument("config", metavar="JOB.toml")
    run.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="set a variable (date=2024-05-01) or override a key (sink.mode=overwrite)",
    )
    return parser


def _add_fill(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "output", metavar="OUTPUT", help="one .csv or .tsv file, or a folder: .parquet (default), .orc, .json"
    )
    add("--method", choices=METHODS, metavar="NAME", help=f"{', '.join(METHODS)} (default: chained)")
    add("--column", action="append", metavar="NAME", help="fill this column only; repeatable")
    add(
        "--label",
        metavar="NAME",
        help="the outcome, neither filled nor used to fill (default: label; '' for none)",
    )
    add("--save-model", metavar="DIR", help="keep the fitted model")
    add("--model", metavar="DIR", help="apply a saved model instead of fitting one")
    add("--overwrite", action="store_true", help="replace OUTPUT and the saved model if they exist")
    add("--output-format", choices=get_args(Format), metavar="FORMAT", help="if the extension does not say")
    add("--no-output-header", action="store_true", help="write CSV without a header")
    add("--audit", metavar="DIR", help="add a JSON record of the run to this folder")


def _add_input(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input", metavar="INPUT", help="a file, a folder or a URI: CSV, Parquet, ORC, JSON, Delta"
    )
    add = parser.add_argument_group("reading").add_argument
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("--missing", metavar="[COLUMN=]TOKEN", help="a value that means missing; repeatable", **repeated)
    add("--where", metavar="SQL", help="read only the rows that meet this condition")
    add("--input-format", choices=get_args(Format), metavar="FORMAT", help="if the extension does not say")
    add("--conf", metavar="KEY=VALUE", help="a Spark setting; repeatable", **repeated)
    add = parser.add_argument_group("CSV (detected unless given)").add_argument
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8, never detected)")
    add("--separator", metavar="CHAR", help="a character, 'tab' or 'space'")
    add("--quote", metavar="CHAR", help="a character, or '' for none")
    add("--header", action=BooleanOptionalAction, help="whether the table starts with names")
    add("--skip-lines", type=int, metavar="N", help="lines above the table")
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or ,")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    add("--type", metavar="COLUMN=TYPE", help="text, integer, number, boolean, date or timestamp", **repeated)
    add(
        "--keep",
        metavar="[COLUMN=]TOKEN",
        help="a usual missing token, such as NA, that is a value",
        **repeated,
    )


def source_config(flags: Namespace) -> dict[str, Any]:
    """The [source] section that the flags stand for."""
    csv = {
        key: getattr(flags, key)
        for key in ("encoding", "quote", "header", "skip_lines", "decimal", "date_format")
    }
    csv["separator"] = _SEPARATOR_NAMES.get(flags.separator, flags.separator)
    csv["types"] = {name: kind for name, _, kind in (pair.rpartition("=") for pair in flags.type)}
    if "" in csv["types"]:
        raise ConfigError("--type: expected COLUMN=TYPE.")
    csv["keep"] = _tokens(flags.keep) or None
    source = {"path": flags.input, "format": flags.input_format, "where": flags.where}
    return _given({**source, "missing": _tokens(flags.missing), "csv": _given(csv)})


def spark_config(flags: Namespace) -> dict[str, str]:
    """The [spark] section that the flags stand for."""
    if not all("=" in pair for pair in flags.conf):
        raise ConfigError("--conf: expected KEY=VALUE.")
    return dict(pair.split("=", 1) for pair in flags.conf)


def fill_config(flags: Namespace) -> dict[str, Any]:
    """The whole config that the flags of ``fill`` stand for."""
    if flags.model and (flags.method or flags.save_model or flags.column or flags.label):
        raise ConfigError(
            "--model applies a saved model, so --method, --column, --label and --save-model do not apply."
        )
    suffix = extension(flags.output)
    if suffix[1:].isalpha() and suffix not in EXTENSIONS and not flags.output_format:
        raise ConfigError(f"OUTPUT: '{suffix}' is no known format. Use .csv or .parquet, or --output-format.")
    stage = _given({**METHODS[flags.method or "chained"], "inputCols": flags.column, "labelCol": flags.label})
    mode = "overwrite" if flags.overwrite else "error"
    sink = {"path": flags.output, "format": flags.output_format, "mode": mode}
    return {
        "source": source_config(flags),
        "stages": [] if flags.model else [stage],
        "model": _given({"load": flags.model, "save": flags.save_model, "overwrite": flags.overwrite}),
        "sink": _given({**sink, "header": not flags.no_output_header}),
        "audit": _given({"path": flags.audit}),
        "spark": spark_config(flags),
    }


def _tokens(pairs: list[str]) -> dict[str, list[str]]:
    tokens: dict[str, list[str]] = {}
    for pair in pairs:
        name, token = pair.split("=", 1) if "=" in pair else ("", pair)
        tokens.setdefault(name or EVERY_COLUMN, []).append(token)
    return tokens


def _given(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value is not None}
