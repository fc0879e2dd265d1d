"""Builds and runs the `offload-bench` program, and prints tables of what it measured."""

import json
import math
import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEERS = Path(__file__).resolve().parents[1] / "peers"
OUTPUT = ROOT / "target/benchmarks"

ADDED = "saxpy dot transpose histogram prefix_sum softmax convolution nbody black_scholes spmv".split()
PRODUCTS = ["sgemm", "min_plus", "distances"]
VARIED = "batched_product hamming max_pool grey column_range decimate life nearest_centre channels_last compact".split()


@dataclass(frozen=True)
class Kernel:
    name: str
    size: str
    operations: int
    bytes: int
    tolerance: float

    @property
    def id(self) -> str:
        return f"{self.name}@{self.size}"

    @property
    def is_polybench(self) -> bool:
        return self.name not in ADDED + PRODUCTS + VARIED


@dataclass(frozen=True)
class Result:
    """A time, or in `note` the reason why there is none."""

    seconds: float | None
    note: str = ""

    @property
    def is_failure(self) -> bool:
        return self.note in ("WRONG", "FAILED")

    def __str__(self) -> str:
        return self.note if self.seconds is None else figure(self.seconds * 1e3) + self.note


def cargo(
    arguments: Sequence[str], target: str, to: Path, env: Mapping[str, str] | None = None, profile: str = "release"
) -> Path:
    """Run a cargo command, and copy the file that it built for `target`."""
    command = [
        "cargo",
        arguments[0],
        f"--profile={profile}",
        "--message-format=json-render-diagnostics",
        *arguments[1:],
    ]
    done = subprocess.run(command, cwd=ROOT, env={**os.environ, **(env or {})}, stdout=subprocess.PIPE, check=True)
    events = [json.loads(line) for line in done.stdout.splitlines() if line.startswith(b"{")]
    files = [e["filenames"] for e in events if e["reason"] == "compiler-artifact" and e["target"]["name"] == target]
    to.parent.mkdir(parents=True, exist_ok=True)
    to.unlink(missing_ok=True)
    return Path(shutil.copy(next(name for name in files[-1] if not name.endswith(".rlib")), to))


def variables(kernels: Sequence[str]) -> dict[str, str]:
    """The environment for a build of these kernels, or of all."""
    return {"KERNELS": ",".join(kernels), "OFFLOAD_STRICT": "1"}


def build(
    features: str, kernels: Sequence[str], folder: Path = OUTPUT, dump: Path | None = None, profile: str = "release"
) -> Path:
    """Build the suite with no special flags."""
    env = variables(kernels) | ({"OFFLOAD_DUMP": str(dump)} if dump else {})
    command = ["build", "-p", "offload-bench", "--bin", "offload-bench", "--features", features]
    return cargo(command, "offload-bench", folder / (features.replace(",", "-") or "plain"), env, profile)


def build_simulator(folder: Path) -> Path:
    return cargo(["build", "-p", "offload-sim"], "offload_sim", folder / "liboffload_sim.so")


def as_driver(simulator: Path, scratch: Path) -> dict[str, str]:
    """Return the variables under which a program takes the simulator for its CUDA driver."""
    for name in ("libcuda.so", "libcuda.so.1"):
        (scratch / name).symlink_to(simulator)
    return {"LD_LIBRARY_PATH": str(scratch)}


def kernels_of(program: Path, size: str, names: Sequence[str] = (), limit: float | None = None) -> list[Kernel]:
    lines = subprocess.check_output([program, "--list", "--size", size, *names], text=True, timeout=limit).splitlines()
    return [
        Kernel(name, sizes, int(operations), int(bytes), float(tolerance))
        for name, sizes, operations, bytes, tolerance in map(str.split, lines)
    ]


def measure(
    program: Path,
    kernel: Kernel,
    contender: str,
    options: Sequence[str | Path],
    limit: float | None = None,
    env: Mapping[str, str] | None = None,
) -> Result | None:
    """Check and time one contender in a process of its own. Return None if it does not have this kernel."""
    command = [program, kernel.name, "--size", kernel.size, "--time", contender, *options]
    try:
        done = subprocess.run(
            command, stdout=subprocess.PIPE, text=True, timeout=limit, env={**os.environ, **(env or {})}
        )
    except subprocess.TimeoutExpired:
        return Result(None, "slow")
    result = result_of(done.stdout) if done.stdout else Result(None, "FAILED")
    if result and result.is_failure:
        print(done.stdout, end="")
    return result


def result_of(line: str) -> Result | None:
    """Read one line of the program's. Return None if the contender does not have the kernel."""
    fields = line.rstrip().split("\t")
    if fields[3] == "absent":
        return None
    if fields[3] == "wrong":
        return Result(None, "WRONG")
    return Result(float(fields[3]), "*" if fields[-1].endswith("kernels=0") else "")


def figure(value: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}" if value > 0 else "0"


def ratio(peer: Result | None, ours: Result | None) -> float | None:
    """How many times as fast as `peer` ours is."""
    return peer.seconds / ours.seconds if peer and ours and peer.seconds and ours.seconds else None


def summary(label: str, ratios: Mapping[str, float | None]) -> None:
    known = {name: value for name, value in ratios.items() if value}
    if known:
        mean = math.exp(sum(map(math.log, known.values())) / len(known))
        worst = min(known, key=known.__getitem__)
        print(f"- {label}: {mean:.2f}x in geometric mean of {len(known)}; least {known[worst]:.2f}x ({worst})")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown that also lines up in a terminal. None is an empty cell, and a float is a ratio."""

    def text(cell: object) -> str:
        return "" if cell is None else f"{cell:.2f}x" if isinstance(cell, float) else str(cell)

    lines = [list(header), *([text(cell) for cell in row] for row in rows)]
    first, *widths = (max(3, *map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    print()
    for name, *cells in lines:
        print("|", " | ".join([name.ljust(first), *map(str.rjust, cells, widths)]), "|")
    print()
