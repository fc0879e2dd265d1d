"""The runner, with a shell script for a worker."""

import contextlib
import io
import tempfile
import unittest
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evidence import Evidence
from journal import Journal, Outcome
from stage_correctness import read_sanitized, read_test
from steps import PATIENCE, Batch, Runner
from worker import Budget, Command

# Each step does as its name says. Every process adds a line to the file that $0 names.
SCRIPT = """
echo "$*" >>"$0"
for step; do
    case $step in
        crash*) echo launches >"$OFFLOAD_FAULT_DIR/report"; echo "it broke"; exit 9 ;;
        hang) sleep 600 & echo $! >"$0.child"; wait ;;
        wrong) [ "$OFFLOAD_VERIFY" ] && echo arguments >"$OFFLOAD_FAULT_DIR/report"; echo "done wrong" ;;
        peek) echo "done $(wc -l <"$0.jsonl")" ;;
        sour) trap "exit 1" EXIT; echo "done 2" ;;
        *) echo "done 2" ;;
    esac
done
"""


def read(step: str, log: Sequence[str]) -> Outcome | None:
    word, _, value = log[-1].partition(" ")
    return None if word != "done" else Outcome("wrong") if value == "wrong" else Outcome("ok", float(value))


class Steps(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.started = Path(folder.name) / "started"
        self.journal, self.archive = self.started.with_suffix(".jsonl"), self.started.with_suffix(".zip")

    def batch(self, steps: str, name: str = "a", limit: float = 60) -> Batch:
        return Batch(name, steps.split(), lambda some: ["sh", "-c", SCRIPT, self.started, *some], read, limit)

    def statuses(self, *batches: Batch, seconds: float = 600, origin: str = "a GPU") -> str:
        runner = Runner(Journal(self.journal, origin), Evidence(self.archive), Budget(seconds), lambda _: True)
        with contextlib.redirect_stderr(io.StringIO()):
            runner.run(batches)
        return " ".join(outcome.status if outcome else "left" for outcome in runner.outcomes().values())

    def processes(self) -> list[str]:
        return self.started.read_text().splitlines()

    def kept(self, prefix: str, suffix: str) -> str:
        with zipfile.ZipFile(self.archive) as archive:
            names = [name for name in archive.namelist() if name.startswith(prefix) and name.endswith(suffix)]
            return "".join(archive.read(name).decode() for name in names)

    def test_one_process_takes_all_steps(self) -> None:
        self.assertEqual(self.statuses(self.batch("x y z")), "ok ok ok")
        self.assertEqual(self.processes(), ["x y z"])

    def test_a_crash_costs_one_step_and_leaves_its_log_and_faults(self) -> None:
        self.assertEqual(self.statuses(self.batch("x crash y")), "ok failed ok")
        self.assertEqual(self.processes(), ["x crash y", "y"])
        self.assertIn("it broke", self.kept("a/crash/", "log.txt"))
        self.assertEqual(self.kept("a/crash/", "faults/report"), "launches\n")

    def test_an_outcome_is_on_disk_before_the_next_process(self) -> None:
        self.statuses(self.batch("x crash peek"))
        self.assertEqual(Journal(self.journal, "a GPU").outcomes["a/peek"].value, 2)

    def test_a_hang_is_stopped_with_its_children(self) -> None:
        self.assertEqual(self.statuses(self.batch("x hang y", limit=3)), "ok timeout ok")
        child = Path(f"/proc/{self.started.with_suffix('.child').read_text().strip()}/stat")
        self.assertTrue(not child.exists() or child.read_text().split()[2] == "Z")

    def test_a_bad_exit_status_fails_the_last_step(self) -> None:
        self.assertEqual(self.statuses(self.batch("x sour")), "ok failed")

    def test_a_wrong_value_is_run_again_with_verification(self) -> None:
        self.assertEqual(self.statuses(replace(self.batch("wrong x"), program=self.started)), "wrong ok")
        self.assertEqual(self.kept("a/wrong/verified/", "faults/report"), "arguments\n")

    def test_the_budget_leaves_steps_for_a_second_run(self) -> None:
        self.assertEqual(self.statuses(self.batch("x hang y"), self.batch("z", "b"), seconds=3), "ok left left left")
        self.assertEqual(self.statuses(self.batch("x y"), self.batch("z", "b")), "ok ok ok")
        self.assertEqual(self.processes(), ["x hang y", "y", "z"])

    def test_half_a_line_costs_only_its_step(self) -> None:
        self.statuses(self.batch("x y"))
        self.journal.write_text(self.journal.read_text()[:-20])
        for _ in range(2):
            self.assertEqual(self.statuses(self.batch("x y")), "ok ok")
        self.assertEqual(self.processes(), ["x y", "y"])

    def test_outcomes_from_elsewhere_do_not_count(self) -> None:
        for origin in ("a GPU", "another GPU", "a GPU"):
            self.statuses(self.batch("x"), origin=origin)
        self.assertEqual(self.processes(), ["x", "x"])

    def test_a_rehearsal_keeps_no_time(self) -> None:
        Journal(self.journal, "the simulator", is_rehearsal=True).add("a/x", Outcome("ok", 0.375))
        self.assertNotIn("375", self.journal.read_text())

    def test_a_peer_that_does_not_build_costs_only_its_steps(self) -> None:
        def command(_: Sequence[str]) -> Command:
            raise ChildProcessError("cannot find -lcublas")

        peer = replace(self.batch("x y", "peer"), command=command)
        self.assertEqual(self.statuses(peer, self.batch("x y")), "failed failed ok ok")
        self.assertIn("cannot find -lcublas", self.kept("peer/", "log.txt"))

    def test_a_batch_that_keeps_failing_waits_for_the_others(self) -> None:
        self.statuses(self.batch(" ".join(f"crash{at}" for at in range(PATIENCE + 1))), self.batch("x", "b"))
        self.assertEqual(self.processes()[PATIENCE:], ["x", f"crash{PATIENCE}"])


class Reading(unittest.TestCase):
    def test_a_test_that_never_used_the_gpu_is_not_counted_as_passed(self) -> None:
        log = ["test a::b ... on the GPU", "offload: fn=f device=gpu kernels=1", "ok"]
        self.assertEqual([read_test("a::b", log[:end]) for end in (1, 2, 3)], [None, None, Outcome("ok")])
        self.assertEqual((read_test("a::b", ["test a::b ... ok"]) or Outcome("ok")).status, "skipped")

    def test_a_sanitizer_s_complaint_fails_a_right_result(self) -> None:
        banner, result = "========= COMPUTE-SANITIZER", "dot\t21\tgpu\t0.5\t0.00 Gop/s\tdevice=gpu kernels=1"
        self.assertEqual(read_sanitized("dot@21", [banner, result]), Outcome("ok"))
        for complaint in ("Invalid __global__ write of size 4 bytes", "Error: Race reported between Write access"):
            outcome = read_sanitized("dot@21", [banner, f"========= {complaint}", result])
            self.assertEqual(outcome, Outcome("failed", note=complaint))
        with self.assertRaisesRegex(OSError, "does not support"):
            read_sanitized("dot@21", [banner, "========= Error: Device not supported."])
