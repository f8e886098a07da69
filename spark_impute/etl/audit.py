"""The record of a run."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

import spark_impute
from spark_impute.core.errors import Event
from spark_impute.etl.config import Job
from spark_impute.etl.counts import Counts
from spark_impute.etl.errors import EXIT_CHECK, EXIT_CONFIG, EXIT_CRASH, EXIT_DATA, brief, exit_code
from spark_impute.etl.storage import Location

_STATUSES = {EXIT_CRASH: "crashed", EXIT_CONFIG: "refused", EXIT_CHECK: "failed_check", EXIT_DATA: "bad_data"}


@dataclass
class Report:
    """What a run did, filled in as it goes."""

    job: Job
    run_id: str = field(default_factory=lambda: uuid4().hex)
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    status: str = "succeeded"
    error: str | None = None
    stages: list[str] = field(default_factory=list)  # the uids of the fitted stages
    fitted_by: str | None = None  # the run that fitted them
    rows_read: int | None = None
    counts: Counts | None = None
    tokens: dict[str, list[str]] = field(default_factory=dict)  # by column, those taken as missing
    notes: list[str] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)

    def fail(self, error: BaseException) -> None:
        """Record that ``error`` ended the run."""
        code = exit_code(error)
        self.status, self.error = _STATUSES[code], brief(error) if code == EXIT_CRASH else str(error)

    def to_dict(self) -> dict[str, Any]:
        """The audit record. Columns are a list, so that all records share one schema."""
        job, columns = self.job, self.counts.columns if self.counts else {}
        return {
            "run_id": self.run_id,
            "started": self.started.isoformat(timespec="milliseconds"),
            "status": self.status,
            "error": self.error,
            "version": spark_impute.__version__,
            "vars": job.vars,
            "source": job.source.name,
            "where": job.source.where,
            "sink": job.sink and job.sink.name,
            "model": {
                "path": job.model.load or job.model.save,
                "stages": self.stages,
                "run_id": self.fitted_by,
            },
            "rows_read": self.rows_read,
            "rows": self.counts and self.counts.rows,
            "columns": [
                {"name": name, "type": c.type, "gaps": c.gaps, "filled": c.filled, "left": c.left}
                | {"tokens": self.tokens.get(name, [])}
                for name, c in columns.items()
            ],
            "events": [event._asdict() for event in self.events],
            "notes": self.notes,
            "seconds": {
                **self.seconds,
                "total": round((datetime.now(UTC) - self.started).total_seconds(), 3),
            },
        }

    def append_to(self, folder: Location) -> None:
        """Add the record to ``folder`` as a file of its own, which appears whole or not at all."""
        name = f"{self.started:%Y%m%dT%H%M%S%f}-{self.run_id}.json"
        line = re.sub(r"(?<=://)([^/:@\s\"]+):[^@\s\"]+@", r"\1:***@", json.dumps(self.to_dict()))
        (folder / f".{name}").write([line.encode(), b"\n"])
        (folder / f".{name}").move(folder / name)
