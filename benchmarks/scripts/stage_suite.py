"""Stage 3: the suite at its large size, beside CUDA C++, cuBLAS and torch.compile."""

import contextlib
import json
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

import cuda_peers
import suite
from journal import Outcome
from machine import EXACT, ON_SLICES, REASSOCIATE, TINY, Machine, read_time
from steps import Batch, Runner
from suite import Kernel, Result
from worker import Command, OutOfTime, output_of

COLUMNS = ["reassociate", "exact", "slices", "cuda", "cublas", "torch"]
IN_CUBLAS = ["gemm", "two_mm", "three_mm", "sgemm"]
IN_TORCH = "gemm two_mm atax jacobi_2d saxpy dot transpose softmax convolution nbody".split()
# Not a kernel of the suite: PyTorch copies this many bytes, which gives the floor its bandwidth.
COPY, TINY_COPY = (Kernel("copy", str(size), 0, 2 * size, 0) for size in (1 << 30, 1 << 10))

Build = Callable[[Path, cuda_peers.Run], Path]
BUILDS: dict[str, Build] = {"cuda": cuda_peers.build_cuda, "cublas": cuda_peers.build_cublas}


class Contest:
    """The batches, one for each column, and what they need made first."""

    def __init__(self, machine: Machine, runner: Runner) -> None:
        self._machine, self._runner = machine, runner
        size, *product_sizes = (TINY, "32", "33") if machine.is_rehearsal else ("large", "4096", "4001")
        self.kernels = machine.kernels(size)
        if any(kernel.name == "sgemm" for kernel in self.kernels):
            self.kernels += machine.kernels(size, [f"sgemm@{size}" for size in product_sizes])
        self.copy = TINY_COPY if machine.is_rehearsal else COPY
        self._options = ["--expected", str(machine.scratch), "--seconds", "0" if machine.is_rehearsal else "0.2"]
        self._libraries: dict[str, Future[Path]] = {}
        # The most telling columns come first, in case time runs out.
        self.batches = [
            self._ours("reassociate", REASSOCIATE),
            self._peer("cuda", self.kernels),
            self._peer("cublas", [kernel for kernel in self.kernels if kernel.name in IN_CUBLAS]),
            self._ours("exact", EXACT),
            self._torch([self.copy, *(kernel for kernel in self.kernels if kernel.name in IN_TORCH)]),
            self._ours("slices", ON_SLICES),
        ]

    def _ours(self, name: str, build: str) -> Batch:
        return self._machine.bench(name, build, self.kernels, [*self._options, "--time", "gpu"])

    def _peer(self, name: str, kernels: Sequence[Kernel]) -> Batch:
        batch = self._machine.bench(name, ON_SLICES, kernels, self._options)

        def command(steps: Sequence[str]) -> Command:
            library = f"gpu:{self._libraries[name].result()}"
            if self._machine.is_rehearsal:
                library = str(self._libraries["sequential"].result())
            return [*batch.command(steps), "--time", f"{name}={library}"]

        return replace(batch, command=command, program=None)

    def _torch(self, kernels: Sequence[Kernel]) -> Batch:
        device = "cpu" if self._machine.is_rehearsal else "cuda"
        start = [
            sys.executable,
            "-u",
            str(Path(__file__).with_name("torch_peers.py")),
            device,
            str(self._machine.scratch),
        ]
        given = {kernel.id: json.dumps(asdict(kernel)) for kernel in kernels}
        return Batch(
            "torch", [*given], lambda some: [*start, *(given[it] for it in some)], read_time, self._machine.limit(90)
        )

    def prepare(self) -> None:
        """Build the peers and make the plain results, on all cores and before anything is timed."""
        pending = {batch.name: self._runner.pending(batch) for batch in self.batches}
        builds = {name: build for name, build in BUILDS.items() if pending[name]}
        if builds and self._machine.is_rehearsal:
            builds["sequential"] = cuda_peers.build_sequential
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for name, build in builds.items():
                self._libraries[name] = pool.submit(build, self._machine.scratch, self._call)
            for kernel in sorted(self.kernels, key=lambda kernel: -kernel.operations):
                if any(kernel.id in steps for steps in pending.values()):
                    pool.submit(self._make_plain_result, kernel, kernel.id in pending["torch"])

    def _make_plain_result(self, kernel: Kernel, with_inputs: bool) -> None:
        options = [*self._options, "--seconds", "0", "--time", "plain", *(["--inputs"] if with_inputs else [])]
        # If this fails, so will the kernel's steps, and they keep the reason.
        with contextlib.suppress(OSError, OutOfTime):
            self._call([self._machine.programs / ON_SLICES, kernel.id, *options])

    def _call(self, command: Command) -> None:
        output_of(command, self._machine.limit(120), self._runner.budget)


def cell(outcome: Outcome | None) -> Result | None:
    if outcome is None or outcome.status == "skipped":
        return None
    return Result(None, outcome.status.upper()) if outcome.is_failure else Result(outcome.value, outcome.note)


def report(rows: dict[Kernel, dict[str, Result | None]], bandwidth: float | None) -> None:
    products = [(kernel, row["cublas"]) for kernel, row in rows.items()]
    rate = max((kernel.operations / r.seconds for kernel, r in products if r and r.seconds), default=None)
    lines = []
    for kernel, row in rows.items():
        floor = Result(max(kernel.bytes / bandwidth, kernel.operations / rate)) if bandwidth and rate else None
        gains = [suite.ratio(peer, row["reassociate"]) for peer in (row["cuda"], row["cublas"], row["torch"], floor)]
        lines.append([kernel.id, *row.values(), floor, *gains])
    suite.table(["ms", *COLUMNS, "floor", "over cuda", "over cublas", "over torch", "over floor"], lines)
    print("The gains are with `reassociate`. `*`: no parallel kernel was launched.")
    if bandwidth and rate:
        print(f"The floor is the bytes at {bandwidth / 1e9:.0f} GB/s, or the operations at {rate / 1e12:.1f} T/s.")
    print()
    for ours in ("reassociate", "exact"):
        for peer in ("cuda", "cublas", "torch"):
            # A product with one thread for each output is no fair peer.
            fair = (kernel for kernel in rows if peer != "cuda" or kernel.name not in suite.PRODUCTS)
            suite.summary(f"{ours}, over {peer}", {k.id: suite.ratio(rows[k][peer], rows[k][ours]) for k in fair})


def run(machine: Machine, runner: Runner) -> None:
    contest = Contest(machine, runner)
    contest.prepare()
    runner.run(contest.batches)

    rows = {k: {name: cell(runner.outcome(f"{name}/{k.id}")) for name in COLUMNS} for k in contest.kernels}
    copy = runner.outcome(f"torch/{contest.copy.id}")
    report(rows, contest.copy.bytes / copy.value if copy and copy.value else None)
    if machine.is_rehearsal:
        print("\nThe CUDA and cuBLAS peers were only built, and sequential C++ stood in. PyTorch's device is the CPU.")
