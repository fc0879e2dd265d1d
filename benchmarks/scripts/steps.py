"""Runs steps so that none can lose the others: each has a time limit, and its outcome is kept as it comes."""

import contextlib
import shlex
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from evidence import Evidence
from journal import Journal, Outcome
from worker import Budget, Command, OutOfTime, Worker

# After this many failures a batch waits until the others have had their turn.
PATIENCE = 3


@dataclass(frozen=True)
class Batch:
    """Steps that one process takes in order, since starting CUDA can take seconds."""

    name: str
    steps: Sequence[str]
    # The command for some of the steps.
    command: Callable[[Sequence[str]], Command]
    # A step's outcome, if the last of its lines so far ends it.
    read: Callable[[str, Sequence[str]], Outcome | None]
    # The seconds for each step. The first one's include starting the process.
    limit: float
    env: Mapping[str, str] = field(default_factory=dict)
    # The executable with our kernels, unless this is a peer.
    program: Path | None = None

    def id(self, step: str) -> str:
        return f"{self.name}/{step}"


class Runner:
    """Runs the steps whose ids `is_wanted` accepts, unless the journal has them."""

    def __init__(self, journal: Journal, evidence: Evidence, budget: Budget, is_wanted: Callable[[str], bool]) -> None:
        self._journal, self._evidence, self._is_wanted = journal, evidence, is_wanted
        self.budget = budget
        self._seen: list[str] = []

    def pending(self, batch: Batch) -> list[str]:
        ids = {step: batch.id(step) for step in batch.steps}
        return [step for step, id in ids.items() if self._is_wanted(id) and id not in self._journal.outcomes]

    def outcome(self, id: str) -> Outcome | None:
        return self._journal.outcomes.get(id)

    def outcomes(self) -> dict[str, Outcome | None]:
        """Of the wanted steps of all batches so far. A step that the budget did not reach has none."""
        return {id: self.outcome(id) for id in self._seen if self._is_wanted(id)}

    def run(self, batches: Sequence[Batch], jobs: int = 1) -> None:
        self._seen += [batch.id(step) for batch in batches for step in batch.steps]
        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(lambda batch: self._run_batch(batch, PATIENCE), batches))
            list(pool.map(lambda batch: self._run_batch(batch, len(batch.steps)), batches))

    def _run_batch(self, batch: Batch, processes: int) -> None:
        try:
            for _ in range(processes):
                if steps := self.pending(batch):
                    self._run_process(batch, steps)
        except OutOfTime:
            pass
        except Exception as error:
            # Such as a peer that does not build. It costs only this batch's steps.
            note = str(error).partition("\n")[0] or type(error).__name__
            print(f"{batch.name}: failed: {note}", file=sys.stderr)
            for step in self.pending(batch):
                self._journal.add(batch.id(step), Outcome("failed", note=note))
            self._keep(batch.id("all"), traceback.format_exc().splitlines())

    def _run_process(self, batch: Batch, steps: Sequence[str]) -> None:
        """Go on until a step fails. That may have cost the process its CUDA context, so the rest get a new one."""
        self.budget.check()
        print(f"{batch.name}: {len(steps)} to do", file=sys.stderr)
        with tempfile.TemporaryDirectory() as faults:
            with Worker(batch.command(steps), {**batch.env, "OFFLOAD_FAULT_DIR": faults}, self.budget) as worker:
                for step in steps:
                    outcome, log = take_step(worker, batch, step, is_last=step == steps[-1])
                    self._journal.add(batch.id(step), outcome)
                    if outcome.is_failure:
                        break
                else:
                    return
            print(f"{batch.id(step)}: {outcome.status}: {outcome.note}", file=sys.stderr)
            command = shlex.join(map(str, batch.command([step])))
            self._keep(batch.id(step), [f"$ {command}", *log], Path(faults), batch.program)
            if batch.program and outcome.status != "timeout" and not any(Path(faults).iterdir()):
                self._verify(batch, step, Path(faults))

    def _verify(self, batch: Batch, step: str, faults: Path) -> None:
        """The runtime saw no fault in a wrong value. With OFFLOAD_VERIFY it does, and keeps the launches."""
        env = {**batch.env, "OFFLOAD_FAULT_DIR": str(faults), "OFFLOAD_VERIFY": "1", "OFFLOAD_LOG": "1"}
        log = ["The step again, with OFFLOAD_VERIFY=1"]
        with Worker(batch.command([step]), env, self.budget) as worker, contextlib.suppress(TimeoutError):
            # The plain code can be slow, and other steps are waiting.
            log.extend(worker.lines(batch.limit / 3))
        self._keep(f"{batch.id(step)}/verified", log, faults, batch.program)

    def _keep(self, id: str, log: Sequence[str], faults: Path | None = None, program: Path | None = None) -> None:
        try:
            self._evidence.keep(id, log, faults, program)
        except Exception:
            # The remaining steps matter more.
            traceback.print_exc()


def take_step(worker: Worker, batch: Batch, step: str, is_last: bool) -> tuple[Outcome, list[str]]:
    """Read one step's outcome and its lines. The last step also answers for how the process ends."""
    log: list[str] = []
    outcome = None
    try:
        for line in worker.lines(batch.limit):
            log.append(line)
            outcome = outcome or batch.read(step, log)
            if outcome and (outcome.is_failure or not is_last):
                return outcome, log
    except TimeoutError as error:
        return Outcome("timeout", note=str(error)), log
    status = worker.process.returncode
    if outcome and status == 0:
        return outcome, log
    return Outcome("failed", note=f"the process ended with status {status}: {cause(log)}"), log


def cause(log: Sequence[str]) -> str:
    """The message of the last panic, or else the last line."""
    after_panics = [line for before, line in zip(log, log[1:], strict=False) if " panicked at " in before]
    return next((line[:200] for line in reversed(after_panics or log) if line.strip()), "it printed nothing")
