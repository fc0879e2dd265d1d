#!/usr/bin/env python3
"""Run the conformance cases, then time the suite on the GPU beside CUDA C++, cuBLAS and PyTorch, in one table.

Run it in the folder that gpu_bundle.py made. It needs nvcc and PyTorch.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cuda_peers
import suite
from suite import Kernel, Result

PROGRAMS = Path(__file__).resolve().parents[1] / "programs"
ON_SLICES, ON_BUFFERS = PROGRAMS / "reassociate", PROGRAMS / "reassociate-buffers"
COLUMNS = ["buffers", "slices", "cuda", "cublas", "torch"]
BUDGET_SECONDS = 450


def rehearse(scratch: Path) -> bool:
    """Check both programs on the simulator. Its times mean nothing, so none is shown."""
    env = suite.as_driver(PROGRAMS / "liboffload_sim.so", scratch)
    rows = []
    for kernel in suite.kernels_of(ON_SLICES, "21"):
        results = [suite.measure(p, kernel, "gpu", ["--seconds", "0"], env=env) for p in (ON_BUFFERS, ON_SLICES)]
        rows.append([kernel.name, *({"": "ok", "*": "no kernel"}.get(r.note, r.note) for r in results if r)])
    suite.table(["on the simulator", *COLUMNS[:2]], rows)
    return all(cell in ("ok", "no kernel") for row in rows for cell in row[1:])


def compete(scratch: Path, deadline: float) -> bool:
    import torch_peers

    kernels = suite.kernels_of(ON_SLICES, "large")
    if any(kernel.name == "sgemm" for kernel in kernels):
        kernels += [kernel for size in ("4096", "4001") for kernel in suite.kernels_of(ON_SLICES, size, ["sgemm"])]
    kept: list[str | Path] = ["--expected", scratch]

    # The plain results take minutes of processor time, so all are made at once, before anything is timed.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        cuda, cublas = pool.submit(cuda_peers.build_cuda, scratch), pool.submit(cuda_peers.build_cublas, scratch)
        for kernel in sorted(kernels, key=lambda kernel: -kernel.operations):
            pool.submit(suite.measure, ON_SLICES, kernel, "plain", [*kept, "--seconds", "0"])
    contenders = {
        "buffers": (ON_BUFFERS, "gpu"),
        "cuda": (ON_SLICES, f"cuda=gpu:{cuda.result()}"),
        "cublas": (ON_SLICES, f"cublas=gpu:{cublas.result()}"),
        "slices": (ON_SLICES, "gpu"),
    }

    # Column by column, so that the most telling ones are complete if time runs out.
    rows: dict[Kernel, dict[str, Result | None]] = {kernel: {} for kernel in kernels}
    for name in [*contenders, "torch"]:
        for kernel, row in rows.items():
            left = deadline - time.monotonic()
            if left < 5:
                row[name] = Result(None, "no time")
            elif name == "torch":
                row[name] = torch_peers.measure(kernel)
            elif name != "cublas" or kernel.name in ("gemm", "two_mm", "three_mm", "sgemm"):
                program, contender = contenders[name]
                row[name] = suite.measure(program, kernel, contender, [*kept, "--seconds", "0.2"], min(left, 30))
    report(rows, torch_peers.copy_bandwidth())
    return not any(result and result.is_failure for row in rows.values() for result in row.values())


def report(rows: dict[Kernel, dict[str, Result | None]], bandwidth: float) -> None:
    products = [(kernel, row.get("cublas")) for kernel, row in rows.items()]
    rate = max((kernel.operations / r.seconds for kernel, r in products if r and r.seconds), default=float("inf"))
    lines, gains = [], {}
    for kernel, row in rows.items():
        floor = Result(max(kernel.bytes / bandwidth, kernel.operations / rate))
        name = f"{kernel.name} {kernel.size}"
        ratios = [suite.ratio(peer, row["buffers"]) for peer in (row["cuda"], row.get("cublas"), floor)]
        lines.append([name, *map(row.get, COLUMNS), floor, *ratios])
        if kernel.name not in suite.PRODUCTS:
            gains[name] = ratios[0]
    suite.table(["ms", *COLUMNS, "floor", "over cuda", "over cublas", "over floor"], lines)
    print(f"The floor is the bytes at {bandwidth / 1e9:.0f} GB/s (a copy), or the operations at {rate / 1e12:.1f} T/s")
    print("(cuBLAS's best). `*`: no parallel kernel was launched.\n")
    suite.summary("On buffers, over CUDA C++", gains)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulator", action="store_true", help="only check the programs, with no GPU")
    args = parser.parse_args()
    deadline = time.monotonic() + BUDGET_SECONDS

    if not args.simulator:
        subprocess.run(["nvidia-smi", "-L"], check=True)
    conforms = subprocess.run([PROGRAMS / "conformance", "--quiet"]).returncode == 0
    with tempfile.TemporaryDirectory() as scratch:
        if args.simulator:
            is_right = rehearse(Path(scratch))
        else:
            subprocess.run([PROGRAMS / "speed", "gpu"], check=True)
            is_right = compete(Path(scratch), deadline)
    return int(not (conforms and is_right))


if __name__ == "__main__":
    sys.exit(main())
