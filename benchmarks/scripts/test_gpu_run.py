"""gpu_run.py when things go wrong, on the simulator. It needs the default bundle, with the kernel `gemm` in it."""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

import suite
from machine import SIMULATOR, unpack

BUNDLE = suite.OUTPUT / "gpu"


class GpuRun(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def gpu_run(self, arguments: str, status: int, **env: str) -> str:
        command = [sys.executable, str(BUNDLE / "scripts/gpu_run.py"), "--results", str(self.folder)]
        env = {**os.environ, "PATH": f"{self.folder}:{os.environ['PATH']}", **env}
        done = subprocess.run([*command, *arguments.split()], env=env, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout

    def stand_in(self, tool: str, script: str) -> None:
        (self.folder / tool).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / tool).chmod(0o755)

    def journal(self) -> list[str]:
        entries = map(json.loads, (self.folder / "results.jsonl").read_text().splitlines())
        return [f"{entry['step'].partition('@')[0]} {entry['status']}" for entry in entries]

    def test_a_peer_that_does_not_build_costs_only_its_cell(self) -> None:
        self.stand_in("nvcc", "exit 1")
        self.stand_in("g++", "exit 1")
        report = self.gpu_run("suite --simulator --only ^(reassociate|cublas|slices)/gemm@", 1)
        self.assertEqual(self.journal(), ["reassociate/gemm ok", "cublas/gemm failed", "slices/gemm ok"])
        self.assertRegex(report, r"\| gemm@\w+ +\| +#+ \| +\| +#+ \| +\| +FAILED \|")
        self.assertIn("REHEARSAL", report)

    def test_a_lost_context_leaves_its_record_and_can_be_retried(self) -> None:
        arguments = "correctness --simulator --only ^conformance/(elementwise|matrices)$"
        self.gpu_run(arguments, 1, OFFLOAD_SIM_FAIL="sticky@2")
        with zipfile.ZipFile(self.folder / "faults.zip") as archive:
            launches = next(name for name in archive.namelist() if re.search("/elementwise/.*/launches.txt", name))
            self.assertRegex(archive.read(launches).decode(), r"launch .* saxpy.* args=")
            [name] = (name for name in archive.namelist() if name.startswith("ptx/saxpy_"))
            self.assertRegex(archive.read(name).decode(), re.compile(r"\A\.version.*\.entry saxpy.*\n}\n\Z", re.S))
        self.gpu_run(arguments, 1)
        self.assertCountEqual(self.journal(), ["conformance/elementwise failed", "conformance/matrices failed"])
        self.gpu_run(f"{arguments} --retry", 0)
        self.assertCountEqual(self.journal()[2:], ["conformance/elementwise ok", "conformance/matrices ok"])

    def test_a_stage_without_time_is_unfinished(self) -> None:
        self.assertEqual(self.gpu_run("--simulator --budget 0", 3).count("is unfinished"), 3)
        self.assertEqual(self.journal(), [])

    def test_a_real_run_goes_through_compute_sanitizer(self) -> None:
        self.stand_in("nvidia-smi", "echo a stand-in")
        race = '[ "$2" = racecheck ] && echo "========= Error: Race reported"'
        self.stand_in("compute-sanitizer", f'{race}; shift 6; exec "$@"')
        driver = suite.as_driver(unpack(BUNDLE, self.folder) / SIMULATOR, self.folder)
        self.gpu_run("correctness --only check-reassociate/gemm@", 1, **driver)
        self.assertEqual(sorted(self.journal()), ["memcheck-reassociate/gemm ok", "racecheck-reassociate/gemm failed"])
