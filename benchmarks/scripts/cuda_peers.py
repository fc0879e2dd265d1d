#!/usr/bin/env python3
"""Compile the CUDA peers with nvcc, and check the arithmetic of their sequential build. Needs no GPU."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import suite
from suite import PEERS

SOURCES = [PEERS / name for name in ("algebra.cu", "sweeps.cu", "others.cu")]
NVCC = ["nvcc", "-O3", "-Xcompiler", "-fPIC"]


def build_cuda(folder: Path, arch: str = "native") -> Path:
    library = folder / "cuda.so"
    flags = ["-std=c++17", "--extended-lambda", "--threads=0", f"-arch={arch}", "-shared"]
    subprocess.run([*NVCC, *flags, *SOURCES, "-o", library], check=True)
    return library


def build_cublas(folder: Path) -> Path:
    library = folder / "cublas.so"
    subprocess.run([*NVCC, "-DCUBLAS", "-shared", PEERS / "blas.c", "-lcublas", "-o", library], check=True)
    return library


def build_sequential(folder: Path) -> Path:
    library = folder / "sequential.so"
    subprocess.run(["g++", "-O1", "-shared", "-fPIC", "-x", "c++", *SOURCES, "-o", library], check=True)
    return library


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="any build of offload-bench")
    program = parser.parse_args().program.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        build_cuda(folder, "sm_90")
        build_cublas(folder)
        peer = f"cuda={build_sequential(folder)}"
        results = [suite.measure(program, k, peer, ["--seconds", "0"]) for k in suite.kernels_of(program, "small")]
    checked = [result for result in results if result]
    wrong = sum(result.is_failure for result in checked)
    print(f"The CUDA peers compile. Of the {len(checked)} that have a sequential build, {wrong} are wrong.")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
