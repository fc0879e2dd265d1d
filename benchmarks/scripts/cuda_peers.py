#!/usr/bin/env python3
"""Builds the CUDA peers. As a program, it checks the arithmetic of their sequential build, which needs no GPU."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import suite
from suite import PEERS
from worker import Command

SOURCES = [PEERS / name for name in ("algebra.cu", "sweeps.cu", "others.cu")]
NVCC = ["nvcc", "-O3", "-Xcompiler", "-fPIC"]

# Runs a command, and raises an OSError if that fails.
Run = Callable[[Command], object]


def build_cuda(folder: Path, run: Run) -> Path:
    library = folder / "cuda.so"
    # With no GPU, nvcc takes its default architecture for `native`.
    flags = ["-std=c++17", "--extended-lambda", "--threads=0", "-arch=native", "-shared"]
    run([*NVCC, *flags, *SOURCES, "-o", library])
    return library


def build_cublas(folder: Path, run: Run) -> Path:
    library = folder / "cublas.so"
    command: Command = [*NVCC, "-DCUBLAS", "-shared", PEERS / "blas.c", "-o", library]
    try:
        run([*command, "-lcublas"])
    except OSError:
        # A machine may have cuBLAS only as the Python package, which has no name that the linker looks for.
        found = next((file for path in sys.path for file in Path(path).glob("nvidia/*/lib/libcublas.so.*")), None)
        if found is None:
            raise
        headers = ["-Xcompiler", f"-idirafter,{found.parents[1] / 'include'}"]
        run([*command, *headers, f"-L{found.parent}", f"-l:{found.name}", "-Xlinker", f"-rpath={found.parent}"])
    return library


def build_sequential(folder: Path, run: Run) -> Path:
    library = folder / "sequential.so"
    run(["g++", "-O1", "-shared", "-fPIC", "-x", "c++", *SOURCES, "-o", library])
    return library


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="any build of offload-bench")
    program = parser.parse_args().program.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        peer = f"cuda={build_sequential(Path(scratch), subprocess.check_call)}"
        results = [suite.measure(program, k, peer, ["--seconds", "0"]) for k in suite.kernels_of(program, "small")]
    checked = [result for result in results if result]
    wrong = sum(result.is_failure for result in checked)
    print(f"Of the {len(checked)} CUDA peers that have a sequential build, {wrong} are wrong.")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
