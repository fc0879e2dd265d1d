#!/usr/bin/env python3
"""Model the inner loops of a product, a stencil and a sum on Neoverse cores with llvm-mca. Nothing is run or timed."""

import argparse
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import suite

TARGET = "aarch64-unknown-linux-gnu"
# How many vector instructions on floats each core starts in a cycle.
UNITS = {"n1": 2, "n2": 2, "v1": 4, "v2": 4}
ROUNDS = 100


def innermost_loops(assembly: str) -> Iterator[list[str]]:
    """Those of one block, each with its label."""
    for label, block in re.findall(r"^(\S+):\n((?:.*[^:\n]\n)*)", assembly, re.MULTILINE):
        lines = [line for line in block.splitlines() if not line.startswith(".")]
        ends = [at for at, line in enumerate(lines) if line.endswith(f" {label}")]
        if ends:
            yield [f"{label}:", *lines[: ends[0] + 1]]


def arithmetic(loop: list[str]) -> int:
    return sum(line.startswith(("fmla v", "fmul v", "fadd v")) for line in loop)


def cycles(mca: str, core: str, loop: list[str]) -> float:
    command = [mca, f"-mtriple={TARGET}", f"-mcpu=neoverse-{core}", f"-iterations={ROUNDS}"]
    printed = subprocess.check_output(command, input="\n".join(loop), text=True)
    return int(printed.split("Total Cycles:")[1].split()[0]) / ROUNDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=["sgemm", "gemm", "jacobi_2d", "dot"])
    parser.add_argument("--mca", default="llvm-mca-22", help="default: %(default)s")
    args = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as dump:
        command = ["build", "-p", "offload-bench", "--bin=offload-bench", "--features=reassociate", "--target", TARGET]
        env = suite.variables(args.kernels) | {"OFFLOAD_DUMP": dump}
        suite.cargo(command, "offload-bench", suite.OUTPUT / "arm", env)
        for kernel in args.kernels:
            loops = [loop for file in Path(dump).glob(f"*.{kernel}.s") for loop in innermost_loops(file.read_text())]
            # The loop for the bulk of a large input is the one with the most arithmetic.
            loop = max(loops, key=lambda loop: (arithmetic(loop), -len(loop)))
            shares = [f"{arithmetic(loop) / units / cycles(args.mca, core, loop):.0%}" for core, units in UNITS.items()]
            rows.append([kernel, str(len(loop) - 1), str(arithmetic(loop)), *shares])
    suite.table(["share of the peak", "instructions", "arithmetic", *map(str.upper, UNITS)], rows)


if __name__ == "__main__":
    main()
