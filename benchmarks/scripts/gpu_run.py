#!/usr/bin/env python3
"""Run the bundle that gpu_bundle.py made on a GPU, in three stages. Run it again to do what is left.

The exit status is 0 if all steps passed, 1 if any failed, and otherwise 3 if some are left.
"""

import argparse
import contextlib
import io
import math
import re
import signal
import sys
import tempfile
import traceback
from pathlib import Path

import stage_correctness
import stage_rates
import stage_suite
from evidence import Evidence
from journal import Journal
from machine import Machine, unpack
from steps import Runner
from worker import Budget, OutOfTime

BUNDLE = Path(__file__).resolve().parents[1]
STAGES = {"correctness": stage_correctness.run, "rates": stage_rates.run, "suite": stage_suite.run}
BUDGET_SECONDS = 450
FIGURE = re.compile(r"(?<![\w@.])\d[\d.]*(e[+-]\d+)?(?=x?(?!\w))")
PASSED, FAILED, UNFINISHED = 0, 1, 3


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"{', '.join(STAGES)} (default: all)")
    parser.add_argument("--simulator", action="store_true", help="rehearse with no GPU, and time nothing")
    parser.add_argument("--results", type=Path, default=BUNDLE / "results", help="default: %(default)s")
    parser.add_argument("--budget", type=float, help=f"seconds for each stage (default: {BUDGET_SECONDS} on a GPU)")
    parser.add_argument("--retry", action="store_true", help="also run the steps that failed before")
    parser.add_argument("--only", type=re.compile, default="", metavar="REGEX", help="run only the steps that match")
    parser.add_argument("--skip", type=re.compile, default="^$", metavar="REGEX", help="leave out the steps that match")
    args = parser.parse_args()
    if unknown := set(args.stages) - set(STAGES):
        parser.error(f"there is no stage {unknown.pop()!r}")
    if not (BUNDLE / "version").exists():
        parser.error(f"{BUNDLE} is not a bundle: run gpu_bundle.py, and then the copy of this script that it makes")
    if args.budget is None:
        args.budget = math.inf if args.simulator else BUDGET_SECONDS
    return args


def run_stage(name: str, machine: Machine, runner: Runner) -> tuple[int, str]:
    """Return the stage's exit status and its report."""
    status = PASSED
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            STAGES[name](machine, runner)
        except OutOfTime:
            status = UNFINISHED
        except Exception:
            # The journal has the outcomes so far, and the other stages can still run.
            traceback.print_exc()
            status = FAILED
    report = printed.getvalue()
    if machine.is_rehearsal and name != "correctness":
        report = FIGURE.sub(lambda figure: "#" * len(figure[0]), report)

    outcomes = runner.outcomes()
    failures = [f"- {id}: {it.status}: {it.note}\n" for id, it in outcomes.items() if it and it.is_failure]
    left = sum(outcome is None for outcome in outcomes.values())
    status = FAILED if failures else status or (UNFINISHED if left else PASSED)
    verdict = {PASSED: "passed", FAILED: "FAILED", UNFINISHED: "is unfinished"}[status]
    counts = f"Of {len(outcomes)} steps, {len(failures)} failed and {left} are left."
    return status, f"{report}\n{''.join(failures)}\nThe stage {name} {verdict}. {counts}\n"


def main() -> int:
    args = parse()
    args.results.mkdir(parents=True, exist_ok=True)
    budget, is_stopped, statuses = Budget(0), False, set()

    def stop(*_: object) -> None:
        nonlocal is_stopped
        is_stopped = True
        budget.end()

    # The workers must be ended, and the report is still of use.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)

    def is_wanted(id: str) -> bool:
        return bool(args.only.search(id)) and not args.skip.search(id)

    with tempfile.TemporaryDirectory() as scratch:
        programs = unpack(BUNDLE, Path(scratch))
        try:
            machine = (Machine.simulated if args.simulator else Machine.with_gpu)(programs, Path(scratch))
        except OSError as error:
            raise SystemExit(f"No GPU was found, so try --simulator: {error}") from None
        origin = f"{machine.name}, bundle {(BUNDLE / 'version').read_text().strip()}"
        warning = "\nTHIS IS A REHEARSAL. Nothing ran on a GPU and nothing was timed: `#` is where a figure would be.\n"
        journal = Journal(args.results / "results.jsonl", origin, machine.is_rehearsal)
        if args.retry:
            journal.outcomes = {id: it for id, it in journal.outcomes.items() if not (it.is_failure and is_wanted(id))}
        evidence = Evidence(args.results / "faults.zip")
        for name in args.stages or STAGES:
            budget = Budget(0 if is_stopped else args.budget)
            status, report = run_stage(name, machine, Runner(journal, evidence, budget, is_wanted))
            report = f"## {name}: {origin}\n{warning if machine.is_rehearsal else ''}{report}"
            (args.results / f"{name}{'-rehearsal' if machine.is_rehearsal else ''}.md").write_text(report)
            print(report, flush=True)
            statuses.add(status)
    return FAILED if FAILED in statuses else max(statuses)


if __name__ == "__main__":
    sys.exit(main())
