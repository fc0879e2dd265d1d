"""Stage 1: the tests and fuzzer programs on the GPU, then the suite's small sizes under compute-sanitizer."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import suite
from journal import Outcome
from machine import EXACT, ON_SLICES, TESTS, TINY, Machine, read_time
from steps import Batch, Runner, cause
from worker import output_of

COMPLAINT = re.compile(r"========= (.*(Invalid|Error|Misaligned|Race reported|hazard detected).*)")
TESTS_A_PROCESS = 40
COUNTED = ["ok", "skipped", "wrong", "failed", "timeout", "not run"]


def read_test(step: str, log: Sequence[str]) -> Outcome | None:
    """Read what Rust's test harness prints for a test. The test's own output comes between its name and its verdict."""
    verdict = re.fullmatch(r"(?:test \S+ \.\.\. )?(ok|FAILED|ignored)(, .*)?", log[-1])
    if not verdict:
        return None
    if not any(line.startswith(f"test {step} ") for line in log):
        raise ValueError(f"the verdict on {step} is another test's")
    if verdict[1] == "FAILED":
        return Outcome("failed", note=cause(log))
    used_gpu = any(" device=gpu " in line for line in log)
    return Outcome("ok") if used_gpu else Outcome("skipped", note="it ran nothing on the GPU")


def read_sanitized(step: str, log: Sequence[str]) -> Outcome | None:
    if "Device not supported" in log[-1]:
        raise OSError("compute-sanitizer does not support this device")
    if (outcome := read_time(step, log)) is None:
        return None
    complaint = next(filter(None, map(COMPLAINT.match, log)), None)
    return Outcome("failed", note=complaint[1]) if complaint else replace(outcome, value=None)


def tests(machine: Machine, runner: Runner, program: Path, env: dict[str, str]) -> list[Batch]:
    """The driver compiles each function on one core, so a program's tests are shared among several processes."""
    listed = output_of([program, "--list"], machine.limit(30), runner.budget)
    names = [line.removesuffix(": test") for line in listed if line.endswith(": test")]
    options = ["--test-threads=1", "--nocapture", "--color=never", "--exact"]
    env = {**machine.env, **env, "OFFLOAD_LOG": "1"}
    batch = Batch(
        program.name, names, lambda some: [program, *options, *some], read_test, machine.limit(60), env, program
    )
    processes = math.ceil(len(names) / TESTS_A_PROCESS)
    return [replace(batch, steps=names[first::processes]) for first in range(processes)]


def sanitized(machine: Machine, tool: str, build: str, kernels: Sequence[suite.Kernel]) -> Batch:
    batch = machine.bench(f"{tool}-{build}", build, kernels, ["--time", "gpu", "--seconds", "0"])
    # The runtime handles the driver's errors itself, and provokes some on purpose.
    sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
    # It needs a real driver. The simulator makes both checks itself.
    prefix = [] if machine.is_rehearsal else sanitizer
    return replace(batch, command=lambda some: [*prefix, *batch.command(some)], read=read_sanitized)


def run(machine: Machine, runner: Runner) -> None:
    jobs = os.cpu_count() or 1
    programs = {machine.programs / name: {"OFFLOAD_TEST_GPU_ONLY": "1"} for name in TESTS}
    programs |= {file: {"OFFLOAD_DEVICE": "gpu"} for file in machine.programs.glob("fuzz-*")}
    runner.run([batch for file, env in programs.items() for batch in tests(machine, runner, file, env)], jobs)
    kernels = machine.kernels(TINY if machine.is_rehearsal else "small")
    tools = ["memcheck", "racecheck"]
    runner.run([sanitized(machine, tool, build, kernels) for tool in tools for build in (EXACT, ON_SLICES)], jobs)

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for id, outcome in runner.outcomes().items():
        counts[id.partition("/")[0]][outcome.status if outcome else "not run"] += 1
    suite.table(["steps", *COUNTED], [[name, *(count[status] for status in COUNTED)] for name, count in counts.items()])
    print("A skipped test ran nothing on the GPU.")
    if machine.is_rehearsal:
        print("The simulator's own checks stood in for compute-sanitizer.")
