"""The executors' half of summarising: Arrow batches in, one summary per partition out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spark_impute.kernels.plain import pack, unpack
from spark_impute.kernels.workers import freeze_libraries

#: A row's id, as `monotonically_increasing_id` makes it, has its partition above so many bits.
ROW_BITS = 33
_CHUNK_BYTES = 16_000_000
_CHUNK_ROWS = 8_000
_FAN_IN = 8
_TEXTS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())

#: A column's values: doubles as a numpy vector with NaN for gaps, any other type as an Arrow array.
Values = Any
Merge = Callable[[list[Any], Any], Any]


class Rows:
    """A chunk of rows.

    `numbers` is the matrix of the double columns, NaN for null. `weights` is None when all are 1. `origin` is
    (partition, chunk number), to seed random choices.
    """

    def __init__(
        self,
        numbers: np.ndarray,
        others: dict[int, pa.Array] | None = None,
        weights: np.ndarray | None = None,
        origin: tuple[int, int] = (0, 0),
    ) -> None:
        self.numbers, self.weights, self.origin = numbers, weights, origin
        self.others = others or {}
        #: The Arrow lists that `numbers` was read from, in which null and NaN still differ.
        self.lists: list[pa.Array] = []

    def __len__(self) -> int:
        return len(self.numbers)

    def columns(self) -> list[Values]:
        """Every column, in the order asked for."""
        by_column = np.empty(self.numbers.shape[::-1])
        for start in range(0, len(self), 256):  # in tiles, which stay in cache
            by_column[:, start : start + 256] = self.numbers[start : start + 256].T
        doubles = iter(by_column)
        total = len(by_column) + len(self.others)
        return [self.others[index] if index in self.others else next(doubles) for index in range(total)]


def matrix(lists: pa.Array, width: int) -> np.ndarray:
    """An Arrow array of equally long lists of doubles as a matrix, NaN for null."""
    return np.asarray(lists.flatten().to_numpy(zero_copy_only=False)).reshape(len(lists), width)


def _rows(batches: list[pa.RecordBatch], packing: dict[str, list[int]], origin: tuple[int, int]) -> Rows:
    """Undoes the packing: `packing` lists the columns held by each list-valued field of the batches."""
    table = pa.Table.from_batches(batches)
    numbers, others = np.empty((len(table), 0)), {}
    for name, members in packing.items():
        parts = table[name].chunks
        if name == "numbers":
            flat = pa.chunked_array([part.flatten() for part in parts], pa.float64())
            numbers = np.asarray(flat.to_numpy()).reshape(len(table), len(members))
            continue
        flat = pa.concat_arrays([part.flatten() for part in parts])
        for place, member in enumerate(members):
            others[member] = flat.take(np.arange(place, len(flat), len(members)))
    weights = table["weight"].to_numpy() if "weight" in table.column_names else None
    rows = Rows(numbers, others, weights, origin)
    rows.lists = table["numbers"].chunks if "numbers" in packing else []
    return rows


def _loads(batch: pa.RecordBatch, packing: dict[str, list[int]]) -> np.ndarray:
    """What each row counts toward `_CHUNK_BYTES`: its size, but less where that leaves a chunk few rows."""
    sizes = np.full(len(batch), 8 * (1 + sum(map(len, packing.values()))))
    for name, members in packing.items():
        if batch[name].type.value_type in _TEXTS:
            lengths = pc.binary_length(batch[name].flatten()).fill_null(0).to_numpy()
            sizes += lengths.reshape(len(batch), len(members)).sum(axis=1)
    return np.asarray(np.clip(_CHUNK_BYTES // _CHUNK_ROWS, sizes // 4, sizes))


class _Piece(NamedTuple):
    start: int  # the id of its partition's first row
    origin: tuple[int, int]
    batch: pa.RecordBatch


def _pieces(batches: Iterable[pa.RecordBatch], packing: dict[str, list[int]]) -> Iterator[_Piece]:
    """The batches, cut where a partition or a chunk ends.

    The cuts depend on a partition's rows alone, not on how Spark batches them or joins partitions in a task.
    """
    current, start, load = None, 0, 0
    for batch in batches:
        ids, loads = batch["id"].to_numpy(), _loads(batch, packing)
        for low, high in _runs(ids >> ROW_BITS):
            if (partition := int(ids[low]) >> ROW_BITS) != current:
                current, start, load = partition, int(ids[low]), 0
            totals = load + np.cumsum(loads[low:high])
            # Spark numbers a table from the driver as one partition and then splits it, so a task's first row
            # need not be row 0.
            load, chunks = totals[-1], start % 2**ROW_BITS + totals // _CHUNK_BYTES
            for first, end in _runs(chunks):
                yield _Piece(start, (partition, int(chunks[first])), batch.slice(low + first, end - first))


def _runs(values: np.ndarray) -> Iterable[tuple[int, int]]:
    """The start and end of each run of equal values."""
    return pairwise([*np.flatnonzero(np.diff(values, prepend=-1)).tolist(), len(values)])


def merge_all(summaries: Iterable[Any], merge: Merge, args: Any) -> Any:
    """Merges in a balanced tree, so that few summaries are held and none is merged often.

    None if there is none.
    """
    levels: list[list[Any]] = [[]]
    for summary in summaries:
        levels[0].append(summary)
        for depth, level in enumerate(levels):
            if len(level) == _FAN_IN:
                if depth + 1 == len(levels):
                    levels.append([])
                levels[depth + 1].append(merge(level[:], args))
                level.clear()
    rest = [summary for level in reversed(levels) for summary in level]
    return merge(rest, args) if len(rest) > 1 else next(iter(rest), None)


def _message(place: int, summary: Any) -> pa.RecordBatch:
    return pa.record_batch([pa.array([place], pa.int64()), pa.array([pack(summary)])], ["place", "summary"])


def fold_partitions(
    batches: Iterable[pa.RecordBatch],
    packing: dict[str, list[int]],
    fold: Callable[[Rows, Any], Any],
    merge: Merge,
    packed_args: bytes,
) -> Iterator[pa.RecordBatch]:
    """Summarises each partition whose rows are in the batches. Their field `id` holds the rows' ids."""
    freeze_libraries()
    args = unpack(packed_args)
    for start, pieces in groupby(_pieces(batches, packing), key=lambda piece: piece.start):
        chunks = groupby(pieces, key=lambda piece: piece.origin)
        parts = (fold(_rows([piece.batch for piece in own], packing, origin), args) for origin, own in chunks)
        yield _message(start, merge_all(parts, merge, args))


def merge_partitions(
    batches: Iterable[pa.RecordBatch], merge: Merge, packed_args: bytes
) -> Iterator[pa.RecordBatch]:
    """Merges the summaries of each bucket, which arrive together and in order."""
    args = unpack(packed_args)
    messages = (pair for batch in batches for pair in zip(batch["bucket"], batch["summary"], strict=True))
    for bucket, group in groupby(messages, key=lambda pair: pair[0].as_py()):
        yield _message(bucket, merge_all((unpack(message.as_buffer()) for _, message in group), merge, args))


def add_up(summaries: list[list[np.ndarray]], args: Any = None) -> list[np.ndarray]:
    """The merge for summaries that are lists of sums."""
    return [sum(parts[1:], parts[0]) for parts in zip(*summaries, strict=True)]
