"""The Params that imputers share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypedDict

from spark_impute.core import params as p
from spark_impute.core.errors import ImputeError
from spark_impute.core.params import Configurable, NamedParam
from spark_impute.core.table import MissingValues


class ColumnArgs(TypedDict, total=False):
    inputCols: Sequence[str] | None
    inputCol: str | None
    missingValues: MissingValues
    missingValue: Any


class ImputerArgs(ColumnArgs, total=False):
    """The keyword arguments that every imputer's constructor takes."""

    outputCols: Sequence[str] | None
    outputCol: str | None
    categoricalCols: Sequence[str] | None
    labelCol: str | None
    imputeLabel: bool
    weightCol: str | None
    addIndicator: bool
    handleEmpty: str | None


class ColumnParams(Configurable):
    """Which columns a stage works on, and what counts as missing in them."""

    inputCols = NamedParam("Columns to work on: literal names, else paths to struct fields.", p.names)
    inputCol = NamedParam("One column to work on.", p.string)
    missingValues = NamedParam(
        "Values that mean missing besides null and NaN: a list for all columns, or a dict of lists by "
        "column.",
        p.for_all_or_by_column(p.list_of(p.anything, "a list of values")),
    )
    missingValue = NamedParam("One value that means missing besides null and NaN.", p.anything)

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(missingValue=math.nan)

    def _one_or_many(self, name: str) -> list[str] | None:
        one, many = self._get(self.getParam(name)), self._get(self.getParam(name + "s"))
        if one is not None and many is not None:
            raise ImputeError(f"Both {name} and {name}s are set; set only one of them.")
        if many == []:
            raise ImputeError(f"{name}s is empty; name a column, or leave it unset.")
        return many if one is None else [one]

    def _inputs(self) -> list[str] | None:
        return self._one_or_many("inputCol")

    def _sentinels(self) -> MissingValues:
        one, many = self.getMissingValue(), self.getMissingValues()
        if one != one:
            return many
        if isinstance(one, Mapping | list | tuple) or isinstance(many, Mapping):
            raise ImputeError(
                "missingValue is one value for all columns; give lists and dicts in missingValues alone."
            )
        return [one, *(many or [])]

    def getInputCols(self) -> Sequence[str] | None:
        return self._get(self.inputCols)

    def setInputCols(self, value: Sequence[str] | None) -> Self:
        return self._set(inputCols=value)

    def getInputCol(self) -> str | None:
        return self._get(self.inputCol)

    def setInputCol(self, value: str | None) -> Self:
        return self._set(inputCol=value)

    def getMissingValues(self) -> MissingValues:
        return self._get(self.missingValues)

    def setMissingValues(self, value: MissingValues) -> Self:
        return self._set(missingValues=value)

    def getMissingValue(self) -> Any:
        return self.getOrDefault(self.missingValue)

    def setMissingValue(self, value: Any) -> Self:
        return self._set(missingValue=value)


class ImputerParams(ColumnParams):
    outputCols = NamedParam("Where the filled values go, one per input column. Default: in place.", p.names)
    outputCol = NamedParam("Where the filled values of inputCol go. Default: in place.", p.string)
    categoricalCols = NamedParam("Numeric columns that hold category codes.", p.names)
    labelCol = NamedParam("The outcome, which is neither filled nor a predictor. '' means none.", p.string)
    imputeLabel = NamedParam("Whether to fill the label too.", p.boolean)
    weightCol = NamedParam("Row weights; a weight of 2 equals the row twice.", p.string)
    addIndicator = NamedParam("Whether to append a boolean <col>_missing for each input column.", p.boolean)
    handleEmpty = NamedParam(
        "For a column with no observed value: error or keep. Default: error if it was named, else keep.",
        p.one_of("error", "keep"),
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(labelCol="label", imputeLabel=False, addIndicator=False)

    def _outputs(self) -> list[str] | None:
        inputs, outputs = self._inputs(), self._one_or_many("outputCol")
        if outputs is not None and len(outputs) != len(inputs or []):
            raise ImputeError(
                f"There are {len(outputs)} output columns for {len(inputs or [])} input columns; "
                "give inputCols and outputCols of the same length."
            )
        return outputs

    def _role_cols(self) -> dict[str, list[str]]:
        """By Param, the columns that have a job in this imputer, and so are not filled."""
        weight = self.getWeightCol()
        return {"weightCol": [weight] if weight else []}

    def getOutputCols(self) -> Sequence[str] | None:
        return self._get(self.outputCols)

    def setOutputCols(self, value: Sequence[str] | None) -> Self:
        return self._set(outputCols=value)

    def getOutputCol(self) -> str | None:
        return self._get(self.outputCol)

    def setOutputCol(self, value: str | None) -> Self:
        return self._set(outputCol=value)

    def getCategoricalCols(self) -> Sequence[str] | None:
        return self._get(self.categoricalCols)

    def setCategoricalCols(self, value: Sequence[str] | None) -> Self:
        return self._set(categoricalCols=value)

    def getLabelCol(self) -> str:
        return self.getOrDefault(self.labelCol)

    def setLabelCol(self, value: str) -> Self:
        return self._set(labelCol=value)

    def getImputeLabel(self) -> bool:
        return self.getOrDefault(self.imputeLabel)

    def setImputeLabel(self, value: bool) -> Self:
        return self._set(imputeLabel=value)

    def getWeightCol(self) -> str | None:
        return self._get(self.weightCol)

    def setWeightCol(self, value: str | None) -> Self:
        return self._set(weightCol=value)

    def getAddIndicator(self) -> bool:
        return self.getOrDefault(self.addIndicator)

    def setAddIndicator(self, value: bool) -> Self:
        return self._set(addIndicator=value)

    def getHandleEmpty(self) -> str | None:
        return self._get(self.handleEmpty)

    def setHandleEmpty(self, value: str | None) -> Self:
        return self._set(handleEmpty=value)
