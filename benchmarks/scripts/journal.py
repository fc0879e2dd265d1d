"""The file to which each step's outcome is written as it comes, and from which a stage resumes."""

import contextlib
import json
import os
import threading
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

Status = Literal["ok", "skipped", "wrong", "failed", "timeout"]


@dataclass(frozen=True)
class Outcome:
    status: Status
    value: float | None = None
    note: str = ""

    @property
    def is_failure(self) -> bool:
        return self.status not in ("ok", "skipped")


class Journal:
    """One line of JSON for each outcome. Those of another `origin`, such as another GPU, stay but do not count."""

    def __init__(self, file: Path, origin: str, is_rehearsal: bool = False) -> None:
        self._file, self._origin, self._is_rehearsal = file, origin, is_rehearsal
        self._lock = threading.Lock()
        self.outcomes: dict[str, Outcome] = {}
        text = file.read_text() if file.exists() else ""
        for line in text.splitlines():
            # A run that was killed may have left half a line.
            with contextlib.suppress(json.JSONDecodeError):
                if (entry := json.loads(line))["origin"] == origin:
                    self.outcomes[entry["step"]] = Outcome(entry["status"], entry["value"], entry["note"])
        self._append("" if text.endswith("\n") or not text else "\n")

    def add(self, step: str, outcome: Outcome) -> None:
        # No time from the simulator may pass for a GPU's, but the reports need a number to work on.
        if self._is_rehearsal and outcome.value is not None:
            outcome = replace(outcome, value=1.0)
        self.outcomes[step] = outcome
        self._append(json.dumps({"step": step, **asdict(outcome), "origin": self._origin}) + "\n")

    def _append(self, text: str) -> None:
        with self._lock, self._file.open("a") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
