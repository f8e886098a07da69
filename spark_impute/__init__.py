"""Missing-value imputation for Apache Spark.

The public names load on first use, so that the command line answers before pyspark is imported.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spark_impute.core.base import BaseImputer as BaseImputer
    from spark_impute.core.base import BaseImputerModel as BaseImputerModel
    from spark_impute.core.errors import Event as Event
    from spark_impute.core.errors import ImputeError as ImputeError
    from spark_impute.core.errors import ImputeWarning as ImputeWarning
    from spark_impute.diagnostics.amputation import ampute as ampute
    from spark_impute.diagnostics.auto import AutoImputer as AutoImputer
    from spark_impute.diagnostics.auto import AutoImputerModel as AutoImputerModel
    from spark_impute.diagnostics.comparison import compare_imputers as compare_imputers
    from spark_impute.diagnostics.distributions import plot_imputed as plot_imputed
    from spark_impute.diagnostics.little import little_mcar_test as little_mcar_test
    from spark_impute.diagnostics.plots import plot_convergence as plot_convergence
    from spark_impute.diagnostics.profiling import profile as profile
    from spark_impute.diagnostics.states import state_probabilities as state_probabilities
    from spark_impute.imputers.as_value import AsValueImputer as AsValueImputer
    from spark_impute.imputers.as_value import AsValueImputerModel as AsValueImputerModel
    from spark_impute.imputers.boosted import BoostedImputer as BoostedImputer
    from spark_impute.imputers.boosted import BoostedImputerModel as BoostedImputerModel
    from spark_impute.imputers.chained import ChainedImputer as ChainedImputer
    from spark_impute.imputers.chained import ChainedImputerModel as ChainedImputerModel
    from spark_impute.imputers.column import ColumnImputer as ColumnImputer
    from spark_impute.imputers.column import ColumnImputerModel as ColumnImputerModel
    from spark_impute.imputers.drop import DropMissing as DropMissing
    from spark_impute.imputers.drop import DropMissingModel as DropMissingModel
    from spark_impute.imputers.guard import NotNullGuard as NotNullGuard
    from spark_impute.imputers.knn import KNNImputer as KNNImputer
    from spark_impute.imputers.knn import KNNImputerModel as KNNImputerModel
    from spark_impute.imputers.marker import MissingMarker as MissingMarker
    from spark_impute.imputers.model import ModelImputer as ModelImputer
    from spark_impute.imputers.model import ModelImputerModel as ModelImputerModel
    from spark_impute.imputers.random import RandomImputer as RandomImputer
    from spark_impute.imputers.random import RandomImputerModel as RandomImputerModel
    from spark_impute.imputers.rules import Expr as Expr
    from spark_impute.imputers.rules import Function as Function
    from spark_impute.imputers.rules import Lookup as Lookup
    from spark_impute.imputers.series import SeriesImputer as SeriesImputer
    from spark_impute.imputers.simple import Imputer as Imputer
    from spark_impute.imputers.simple import ImputerModel as ImputerModel
    from spark_impute.imputers.simple import SimpleImputer as SimpleImputer
    from spark_impute.imputers.simple import SimpleImputerModel as SimpleImputerModel
    from spark_impute.inference.multiple import MultipleImputer as MultipleImputer
    from spark_impute.inference.multiple import MultipleImputerModel as MultipleImputerModel
    from spark_impute.inference.pooling import pool_estimates as pool_estimates
    from spark_impute.pipeline import ImputePipeline as ImputePipeline
    from spark_impute.pipeline import ImputePipelineModel as ImputePipelineModel

_PUBLIC = {
    "core.base": ["BaseImputer", "BaseImputerModel"],
    "core.errors": ["Event", "ImputeError", "ImputeWarning"],
    "diagnostics.amputation": ["ampute"],
    "diagnostics.auto": ["AutoImputer", "AutoImputerModel"],
    "diagnostics.comparison": ["compare_imputers"],
    "diagnostics.distributions": ["plot_imputed"],
    "diagnostics.little": ["little_mcar_test"],
    "diagnostics.plots": ["plot_convergence"],
    "diagnostics.profiling": ["profile"],
    "diagnostics.states": ["state_probabilities"],
    "imputers.as_value": ["AsValueImputer", "AsValueImputerModel"],
    "imputers.boosted": ["BoostedImputer", "BoostedImputerModel"],
    "imputers.chained": ["ChainedImputer", "ChainedImputerModel"],
    "imputers.column": ["ColumnImputer", "ColumnImputerModel"],
    "imputers.drop": ["DropMissing", "DropMissingModel"],
    "imputers.guard": ["NotNullGuard"],
    "imputers.knn": ["KNNImputer", "KNNImputerModel"],
    "imputers.marker": ["MissingMarker"],
    "imputers.model": ["ModelImputer", "ModelImputerModel"],
    "imputers.random": ["RandomImputer", "RandomImputerModel"],
    "imputers.rules": ["Expr", "Function", "Lookup"],
    "imputers.series": ["SeriesImputer"],
    "imputers.simple": ["Imputer", "ImputerModel", "SimpleImputer", "SimpleImputerModel"],
    "inference.multiple": ["MultipleImputer", "MultipleImputerModel"],
    "inference.pooling": ["pool_estimates"],
    "pipeline": ["ImputePipeline", "ImputePipelineModel"],
}
_HOME = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return _version()
    if name not in _HOME:
        raise AttributeError(f"module 'spark_impute' has no attribute {name!r}")
    try:
        return getattr(import_module(f"spark_impute.{_HOME[name]}"), name)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "pyspark":
            raise
        raise ModuleNotFoundError(
            "spark_impute needs PySpark. Install it with: pip install 'pyspark>=3.5' (the package's [spark] "
            "extra). Databricks and databricks-connect bring their own; do not install it there.",
            name="pyspark",
        ) from None


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def _version() -> str:
    from importlib import metadata

    try:
        return metadata.version("spark-impute")
    except metadata.PackageNotFoundError:  # a bare zip in --py-files
        return "unknown"
