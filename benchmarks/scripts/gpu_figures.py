#!/usr/bin/env python3
"""Print what can be known of the suite's GPU kernels with no GPU, from ptxas, nvdisasm and the simulator's counts.

None of it is a timing. The kernels are built with `reassociate` and assembled for sm_90.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import sass
import suite
from suite import Kernel

# Sizes that the simulator gets through in seconds, and that fill whole tiles. The other kernels get 128.
SIZES = {
    "512": "correlation covariance cholesky lu ludcmp trisolv",
    "384": "floyd_warshall",
    "256": "gramschmidt",
    "8x8x160": "doitgen",
    "4x64x64x64": "batched_product",
    "2x128": "adi seidel_2d",
    "4x32": "heat_3d",
    "16x256": "jacobi_2d fdtd_2d",
    "16x4096": "jacobi_1d",
    "256x256x7": "convolution",
    "1024x1024x32": "sgemm min_plus distances",
    "256x1024": "softmax",
    "4096x16": "decimate nearest_centre",
    "4x32x1024": "channels_last",
    "1024": "nbody",
    "65536": "saxpy dot histogram prefix_sum black_scholes spmv grey compact",
}
TILED = ["sgemm", "min_plus", "distances", "convolution"]
SPARSE = ["histogram", "spmv", "compact"]


@dataclass(frozen=True)
class Counts:
    launches: int
    bytes_moved: int
    bytes_used: int
    bank_conflicts: int


@dataclass(frozen=True)
class Figures:
    kernel: Kernel
    module: sass.Module
    counts: Counts

    @property
    def used(self) -> float:
        return self.counts.bytes_used / self.counts.bytes_moved


def simulate(program: Path, kernel: Kernel, driver: dict[str, str], log: Path) -> Counts:
    env = driver | {"OFFLOAD_SIM_STATS": str(log), "OFFLOAD_SIM_RACES": "0"}
    result = suite.measure(program, kernel, "gpu", ["--seconds", "0"], env=env)
    if result is None or result.is_failure:
        raise SystemExit(f"{kernel.name} fails on the simulator")
    events = map(json.loads, log.read_text().splitlines()) if log.exists() else []
    launches = [event for event in events if event["event"] == "launch"]
    traffic = [launch[direction] for launch in launches for direction in ("global_loads", "global_stores")]
    moved, used = (sum(each[key] for each in traffic) for key in ("bytes_moved", "bytes_used"))
    return Counts(len(launches), moved, used, sum(launch["bank_conflicts"] for launch in launches))


def verdict(is_met: bool, text: str) -> None:
    print(f"- {'Met' if is_met else 'NOT MET'}: {text}")


def report(everything: dict[str, Figures]) -> None:
    header = ["kernel", "size", "launches", "registers", "spilled bytes", "global bytes used", "bank conflicts"]
    rows = [
        [name, f.kernel.size, f.counts.launches, f.module.most_registers, f.module.spilled_bytes]
        + [f"{f.used:.0%}", f.counts.bank_conflicts]
        for name, f in everything.items()
    ]
    suite.table(header, rows)

    spilling = [name for name, f in everything.items() if f.module.spilled_bytes]
    verdict(not spilling, f"no register spills. Kernels that spill: {', '.join(spilling) or 'none'}.")
    wasteful = [name for name, f in everything.items() if name not in SPARSE and f.used < 0.9]
    verdict(not wasteful, f"dense kernels use 90% of the global bytes moved. Below: {', '.join(wasteful) or 'none'}.")
    if product := everything.get("sgemm"):
        loop, conflicts = product.module.main_loop, product.counts.bank_conflicts
        share, wide, loads = (
            loop.count("FFMA") / max(1, loop.opcodes.total()),
            loop.wide_shared_loads,
            loop.count("LDS"),
        )
        verdict(share >= 0.8, f"sgemm's main loop is at least 80% FFMA. It is {share:.1%}.")
        verdict(wide == loads > 0, f"its shared loads are of 16 bytes. {wide} of {loads} are.")
        verdict(conflicts == 0, f"it has no bank conflicts. It has {conflicts}.")
    for name in (name for name in TILED if name in everything):
        loop = everything[name].module.main_loop
        floats, loads = loop.floats, loop.count("LDS")
        verdict(
            floats >= 6 * loads > 0, f"{name} has six float instructions a shared load. It has {floats} to {loads}."
        )
    if jacobi := everything.get("jacobi_2d"):
        steps, n = map(int, jacobi.kernel.size.split("x"))
        # The least that one launch a sweep could move, with a perfect cache: each sweep reads and writes the grid once.
        share = jacobi.counts.bytes_moved / (2 * steps * 2 * n * n * 8)
        verdict(
            share <= 1 / 3, f"jacobi_2d moves a third of the least that a launch a sweep can. It moves {share:.0%}."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help="default: all")
    args = parser.parse_args()

    dump = suite.OUTPUT / "dump"
    program = suite.build("reassociate", args.kernels, dump=dump)
    sizes = {name: size for size, names in SIZES.items() for name in names.split()}
    everything = {}
    with tempfile.TemporaryDirectory() as scratch:
        driver = suite.as_driver(suite.build_simulator(suite.OUTPUT), Path(scratch))
        for name in (kernel.name for kernel in suite.kernels_of(program, "small")):
            print(name, file=sys.stderr)
            [kernel] = suite.kernels_of(program, sizes.get(name, "128"), [name])
            counts = simulate(program, kernel, driver, Path(scratch) / name)
            if counts.launches:
                everything[name] = Figures(kernel, sass.assemble(dump / f"offload_bench.{name}.{name}.ptx"), counts)
            else:
                print(f"{name} launches no kernel.")
    report(everything)


if __name__ == "__main__":
    main()
