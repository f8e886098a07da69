"""What a Python worker carries from one task to the next."""

from __future__ import annotations

import gc
import sys
from types import ModuleType
from typing import Any

from spark_impute.kernels.plain import unpack

#: This many new modules mean that a library was imported.
_LIBRARY = 100


def _kept() -> dict[str, Any]:
    """Code that is shipped by value has new globals in every task, so this lives in a module of its own."""
    return vars(sys.modules.setdefault("spark_impute_worker", ModuleType("spark_impute_worker")))


def freeze_libraries() -> None:
    """Spark collects garbage after every task, and walking the libraries' objects takes 50 to 150 ms."""
    kept = _kept()
    if len(sys.modules) >= kept.get("modules", 0) + _LIBRARY:
        kept["modules"] = len(sys.modules)
        gc.collect()  # garbage that is frozen would stay for good
        gc.freeze()


def model_of(packed: bytes) -> Any:
    """The unpacked model. The last one is kept, with the donors or trees that were prepared in it."""
    kept = _kept()
    if kept.get("packed") != packed:
        kept.update(packed=packed, model=unpack(packed))
    return kept["model"]
