"""The profile and compare commands."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spark_impute.diagnostics import comparison
from tests.etl.helpers import cli

pytestmark = pytest.mark.usefixtures("spark")


def test_profile_prints_clean_json_and_writes_a_report(tmp_path, capsys):
    (tmp_path / "in.csv").write_text("Survey\nage;<b>\n1,5;a\nn/a;b\n-9;?\n4,5;a\n")
    assert cli("profile", tmp_path / "in.csv", "--missing=-9", "--json", "--html", tmp_path / "r.html") == 0
    printed = capsys.readouterr()
    found = json.loads(printed.out)
    assert found["rows"] == 4
    assert {column["column"]: column["missing"] for column in found["columns"]} == {"age": 2, "<b>": 1}
    assert "Taken as missing: 'n/a' in age" in printed.err
    assert "&lt;b&gt;" in (tmp_path / "r.html").read_text()


def test_profile_suggests_the_sentinel_of_the_air_quality_file(data_dir, capsys):
    assert cli("profile", data_dir / "raw/AirQualityUCI.csv") == 0
    assert re.search(r"9,357 rows(.|\n)*-200", capsys.readouterr().out)


@pytest.mark.parametrize(("name", "flags"), [("in.csv", ["--overwrite"]), ("r.html", [])])
def test_a_report_replaces_neither_the_input_nor_a_file_unasked(tmp_path, name, flags):
    for existing in ("in.csv", "r.html"):
        (tmp_path / existing).write_text("x\n1\n")
    assert cli("profile", tmp_path / "in.csv", "--html", tmp_path / name, *flags) == 2
    assert (tmp_path / name).read_text() == "x\n1\n"


def test_compare_scores_the_most_incomplete_columns_or_those_named(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(comparison, "_DEFAULT_COLUMNS", 1)
    x = np.random.default_rng(0).normal(size=700)
    pq.write_table(pa.table({"full": x, "holed": pa.array(2 * x, mask=x > 2)}), tmp_path / "in.parquet")
    for flags, scored in ([], ["holed"]), (["--column", "full"], ["full"]):
        assert cli("compare", tmp_path / "in.parquet", *flags) == 0
        text = capsys.readouterr().out
        assert re.findall(r"^(\w+) +nrmse", text, re.MULTILINE) == scored
        assert ("Of 2 columns, the 1 with the most gaps" in text) == (not flags)


def test_compare_scores_the_methods_and_draws_them(tmp_path, capsys):
    x = np.random.default_rng(0).normal(size=200)
    pq.write_table(pa.table({"x": x, "y": 2 * x}), tmp_path / "in.parquet")
    assert cli("compare", tmp_path / "in.parquet", "--plot", tmp_path / "scores.png") == 0
    assert "chained" in capsys.readouterr().out.lower()
    assert (tmp_path / "scores.png").read_bytes().startswith(b"\x89PNG")
