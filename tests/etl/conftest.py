import shutil

import pytest

from tests.etl.helpers import ROOT, cli, write_orders


@pytest.fixture(scope="session")
def trained_lake(spark, tmp_path_factory):
    """Two days of orders, and the model that conf/weekly_fit.toml fits on them: the median amount is 20."""
    lake = tmp_path_factory.mktemp("lake")
    write_orders(lake, "2024-05-01", [10.0, 20.0, 20.0, 90.0, None])
    write_orders(lake, "2024-05-02", [20.0, None, 30.0, 5.0, 20.0])
    assert cli("run", ROOT / "conf/weekly_fit.toml", "--set", f"lake={lake}", "--set", "date=2024-05-02") == 0
    return lake


@pytest.fixture
def lake(trained_lake, tmp_path):
    return shutil.copytree(trained_lake, tmp_path / "lake")


@pytest.fixture
def nightly(lake):
    """Runs conf/nightly_apply.toml for a day, with overrides, and returns the exit code."""

    def run(day, *overrides):
        settings = (f"lake={lake}", f"date={day}", *overrides)
        return cli("run", ROOT / "conf/nightly_apply.toml", *(f"--set={setting}" for setting in settings))

    return run
