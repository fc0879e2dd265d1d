"""A process whose output is read line by line, and which is never waited for beyond a deadline."""

import contextlib
import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

Command = Sequence[str | Path]


class OutOfTime(Exception):
    """The stage's time is over. Whatever was running is not at fault, and is left for the next run."""


class Budget:
    """The time that a stage has."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def end(self) -> None:
        self._end = 0

    def check(self) -> None:
        if time.monotonic() >= self._end:
            raise OutOfTime


class Worker:
    """Leaving the `with` block ends the process and all that it started."""

    def __init__(self, command: Command, env: Mapping[str, str], budget: Budget) -> None:
        budget.check()
        self._budget = budget
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        # One pipe for both streams keeps each message beside the step that caused it.
        self.process = subprocess.Popen(
            command,
            env={**os.environ, **env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
        )
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as output:
            for line in output:
                self._lines.put(line.rstrip("\n"))
        self.process.wait()
        self._lines.put(None)

    def lines(self, limit: float) -> Iterator[str]:
        """Yield lines until the process ends. Raise TimeoutError after `limit` seconds."""
        deadline = time.monotonic() + limit
        while time.monotonic() < deadline:
            self._budget.check()
            with contextlib.suppress(queue.Empty):
                if (line := self._lines.get(timeout=0.1)) is None:
                    self._lines.put(None)
                    return
                yield line
        raise TimeoutError(f"stopped after {limit:g} s")

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        # A process that is stuck in the driver may outlive even that.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(5)


def output_of(command: Command, limit: float, budget: Budget) -> list[str]:
    """Run a command that must succeed."""
    with Worker(command, {}, budget) as worker:
        lines = list(worker.lines(limit))
        if status := worker.process.returncode:
            raise ChildProcessError("\n".join([f"{command[0]} ended with status {status}", *lines]))
    return lines
