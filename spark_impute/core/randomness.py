"""The two kinds of randomness: independent from row to row, or a function of the row."""

import hashlib
from collections.abc import Sequence
from typing import Self, TypedDict

from spark_impute.core import params as p
from spark_impute.core.fields import Field
from spark_impute.core.params import NamedParam
from spark_impute.core.shared_params import ImputerParams
from spark_impute.core.table import Table


class DrawArgs(TypedDict, total=False):
    seed: int
    deterministic: bool
    idCol: str | None


def salt(*parts: object) -> str:
    """A bigint constant that differs for any two inputs, so that nearby seeds share no stream."""
    return f"{int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:7], 'big')}L"


def uniform(key: str, *stream: object) -> str:
    """A double in [0, 1) from a row's key; each `stream` is independent of the others."""
    return f"(CAST(shiftrightunsigned(xxhash64({key}, {salt(*stream)}), 11) AS DOUBLE) / {2**53}D)"


def row_key(table: Table, seed: int, identity: Sequence[Field] | None) -> str:
    """Attaches a random bigint per row: a function of the `identity` columns or, with None, independent."""
    if identity is None:
        return table.attach(f"xxhash64(rand({salt(seed)}))")[0]
    # A hash skips nulls, so the gaps go in too. A number hashes alike in every type that can hold it.
    parts = [salt(seed)]
    for field in identity:
        value = field.encode(field.observed)
        if field.own.family == "number":
            whole = f"try_cast({value} AS BIGINT)"
            parts.append(f"IF({whole} = {value}, {whole}, NULL)")
            value = f"CAST({value} AS DOUBLE)"
        parts += [value, field.missing]
    return table.attach(f"xxhash64({', '.join(parts)})")[0]


class SeedParams(ImputerParams):
    seed = NamedParam("The seed of everything random: samples of rows, hidden cells and draws.", p.integer())

    def getSeed(self) -> int:
        return self.getOrDefault(self.seed)

    def setSeed(self, value: int) -> Self:
        return self._set(seed=value)


class DrawParams(SeedParams):
    deterministic = NamedParam(
        "Whether a draw is a function of the row's values, wherever the row is.", p.boolean
    )
    idCol = NamedParam("A column that identifies rows; a draw is then a function of the id.", p.string)

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(seed=0, deterministic=False)

    def _role_cols(self) -> dict[str, list[str]]:
        id_col = self.getIdCol()
        return super()._role_cols() | {"idCol": [id_col] if id_col else []}

    def _row_key(self, table: Table, columns: Sequence[Field]) -> str:
        """The key of each row's draws. `columns` are those that make up a row when there is no id."""
        id_col = self.getIdCol()
        if id_col:
            return row_key(table, self.getSeed(), [table.column(id_col, "idCol")])
        return row_key(table, self.getSeed(), columns if self.getDeterministic() else None)

    def getDeterministic(self) -> bool:
        return self.getOrDefault(self.deterministic)

    def setDeterministic(self, value: bool) -> Self:
        return self._set(deterministic=value)

    def getIdCol(self) -> str | None:
        return self._get(self.idCol)

    def setIdCol(self, value: str | None) -> Self:
        return self._set(idCol=value)
