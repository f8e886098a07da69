"""Generate a small table with gaps, fill it on embedded Spark, and show it before and after."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from spark_impute.etl.cli import main

ROWS = 500
HIDDEN_SHARE = 0.12


def make_homes(random: np.random.Generator) -> pd.DataFrame:
    """Homes for sale, whose columns say something about one another."""
    rooms = random.integers(1, 7, ROWS)
    area = 18 + 21 * rooms + random.normal(0, 7, ROWS)
    is_house = area + random.normal(0, 12, ROWS) > 95
    return pd.DataFrame(
        {
            "kind": np.where(is_house, "house", "flat"),
            "rooms": pd.array(rooms, "Int64"),
            "area": area.round(1),
            "garden": pd.array(is_house ^ (random.random(ROWS) < 0.08), "boolean"),
            "price": pd.array((3.1 * area + 40 * is_house + random.normal(0, 15, ROWS)).round(), "Int64"),
        }
    )


def errors(truth: pd.DataFrame, gapped: pd.DataFrame, filled: pd.DataFrame) -> pd.DataFrame:
    """How far the fills are from the hidden values, beside a plain mean or mode."""
    rows = {}
    for name in truth:
        hidden = gapped[name].isna()
        true, observed = truth[name][hidden], gapped[name].dropna()
        if name in ("kind", "garden"):
            guesses = (observed.mode()[0], filled[name][hidden])
            rows[name] = [f"{(true != guess).mean():.0%} wrong" for guess in guesses]
        else:
            guesses = (observed.mean(), filled[name][hidden])
            rows[name] = [f"off by {(true - guess).abs().mean():.1f}" for guess in guesses]
    return pd.DataFrame.from_dict(rows, orient="index", columns=["mean or mode", "spark-impute"])


def demo(folder: Path) -> None:
    """Run the demonstration, with its files in ``folder``."""
    random = np.random.default_rng(0)
    truth = make_homes(random)
    gapped = truth.mask(random.random(truth.shape) < HIDDEN_SHARE)
    before, after = folder / "homes.csv", folder / "filled.csv"
    gapped.to_csv(before, index=False)

    print(f"$ spark-impute fill {before} {after} --overwrite", flush=True)
    main(["fill", str(before), str(after), "--overwrite"])

    shown = gapped.index[gapped.isna().any(axis=1)][:8]
    for title, path in (("Before", before), ("After", after)):
        cells = pd.read_csv(path, dtype=str).fillna("_")
        print(f"\n{title}:\n{cells.loc[shown].to_string(index=False)}")
    print(f"\nAgainst the values that were hidden:\n{errors(truth, gapped, pd.read_csv(after))}")


if __name__ == "__main__":
    if sys.argv[1:]:
        demo(Path(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            demo(Path(scratch))
