"""A features Vector for a Spark learner, in one lazy projection: numbers as they are, categories one-hot."""

from collections.abc import Sequence
from typing import Any

from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column
from pyspark.sql import functions as F

from spark_impute.core.encoding import POOLED, Encoding, encode
from spark_impute.core.sql import NAN, array
from spark_impute.core.table import Table


def vector_and_metadata(table: Table, encodings: Sequence[Encoding]) -> tuple[Column, dict[str, Any]]:
    """The vector, which refers to helper columns added to `table`, and ML metadata that names its features.

    A missing number is NaN. A missing category is all zeros, and so is a new level unless there is a pool for
    it.
    """
    fields = [table.column(encoding["name"], "the fitted model") for encoding in encodings]
    values = [encode(field, encoding) for field, encoding in zip(fields, encodings, strict=True)]
    coded = [index for index, encoding in enumerate(encodings) if encoding["levels"]]
    codes = dict(zip(coded, table.attach(*(values[index] for index in coded)), strict=True)) if coded else {}
    items: list[str] = []
    attributes: dict[str, list[dict[str, object]]] = {}
    for index, (field, encoding) in enumerate(zip(fields, encodings, strict=True)):
        if index not in codes:
            attributes.setdefault("numeric", []).append({"idx": len(items), "name": field.name})
            items.append(f"coalesce({values[index]}, {NAN})")
            continue
        levels = [field.codec.present(level) for level in encoding["levels"]] + [POOLED] * bool(
            encoding["pool"]
        )
        for code, level in enumerate(levels):
            attributes.setdefault("binary", []).append({"idx": len(items), "name": f"{field.name}={level}"})
            items.append(f"IF({codes[index]} = {code}D, 1D, 0D)")
    metadata = {"ml_attr": {"attrs": attributes, "num_attrs": len(items)}}
    return array_to_vector(F.expr(array(items))), metadata
