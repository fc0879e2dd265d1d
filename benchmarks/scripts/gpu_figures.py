#!/usr/bin/env python3
"""Print what can be known of the suite's GPU kernels with no GPU, from ptxas, nvdisasm and the simulator's counts.

None of it is a timing. The kernels are built with `reassociate` and assembled for sm_90.
"""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sass
import suite
import time_model
from suite import Kernel

# Sizes that the simulator gets through in seconds, and that fill whole tiles. The other kernels get 128.
SIZES = {
    "512": "correlation covariance cholesky lu ludcmp trisolv",
    "384": "floyd_warshall nussinov",
    "256": "gramschmidt",
    "8x8x160": "doitgen",
    "4x64x64x64": "batched_product",
    "2x128": "adi",
    "32x256": "seidel_2d",
    "64x512": "max_pool",
    "4x32": "heat_3d",
    "16x256": "jacobi_2d fdtd_2d",
    "16x4096": "jacobi_1d",
    "256x256x7": "convolution",
    "1024x1024x32": "sgemm min_plus distances",
    "256x1024": "softmax",
    "16384x16": "decimate nearest_centre",
    "4x32x1024": "channels_last",
    "1024": "nbody",
    "65536": "saxpy dot histogram prefix_sum black_scholes spmv grey compact",
}
TILED = ["sgemm", "min_plus", "distances", "convolution"]
SPARSE = ["histogram", "spmv", "compact"]
# The warp instructions after which a sampled launch starts no further block, where launches are few and where many.
SAMPLES = (3_000_000, 20_000)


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
    # The most on sm_75, sm_90 and sm_120.
    spilled_bytes: int
    counts: Counts

    @property
    def used(self) -> float:
        return self.counts.bytes_used / self.counts.bytes_moved


def launches_in(log: Path) -> list[dict[str, Any]]:
    events = map(json.loads, log.read_text().splitlines()) if log.exists() else []
    return [event for event in events if event["event"] == "launch"]


def sampled(
    command: Sequence[str | Path], driver: dict[str, str], log: Path, sample: int
) -> tuple[list[dict[str, Any]], str]:
    """Run a program for its launches and its log. A launch that is left out gets the counts of the one before."""
    env = driver | {"OFFLOAD_SIM_STATS": str(log), "OFFLOAD_SIM_RACES": "0", "OFFLOAD_SIM_SAMPLE": str(sample)}
    env |= {"OFFLOAD_DEVICE": "gpu", "OFFLOAD_LOG": "1"}
    done = subprocess.run(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    launches, latest = launches_in(log), dict[str, dict[str, Any]]()
    for launch in launches:
        if launch["effort"]["blocks"]:
            latest[launch["kernel"]] = launch
        launch |= latest[launch["kernel"]] | {"grid": launch["grid"]}
    return launches, done.stderr


def estimate(
    kernel: Kernel, launches: Sequence[dict[str, Any]], resources: dict[str, sass.Resources], detail: bool
) -> list[object]:
    """A row of the table of modelled times."""
    for name in dict.fromkeys(launch["kernel"] for launch in launches if detail):
        own = [launch for launch in launches if launch["kernel"] == name]
        middle, total = own[len(own) // 2], time_model.modelled(kernel.bytes, own, resources)
        bounds = time_model.bounds(middle, resources[name], kernel.bytes)
        figures = ", ".join(f"{bound} {seconds * 1e6:.1f}" for bound, seconds in bounds.items())
        shape = f"{len(own)} x {middle['grid']} x {middle['block']}, {resources[name].registers} registers"
        sys.stdout.write(f"{name}: {total.seconds * 1e6:.0f} us in {shape}; {figures}\n")
    time = time_model.modelled(kernel.bytes, launches, resources)
    floor = time_model.floor(kernel, any(launch["effort"]["doubles"] for launch in launches))
    ours, least = (suite.figure(it.seconds * 1e6) for it in (time, floor))
    return [kernel.name, len(launches), ours, time.bound, least, floor.bound, time.seconds / floor.seconds]


def estimate_calls(command: Sequence[str], dump: Path, driver: dict[str, str], log: Path) -> list[list[object]]:
    """A row for the first call of each function of any program. Its floor counts the bytes that cross the bus,
    and the float operations that the kernels do."""
    launches, lines = sampled(command, driver, log, SAMPLES[0])
    resources = {name: it for ptx in dump.glob("*.ptx") for name, it in sass.assemble(ptx).kernels.items()}
    rows = {}
    for name, count, up, down in re.findall(r"fn=(\w+) device=gpu kernels=(\d+) to_device=(\d+) to_host=(\d+)", lines):
        own, launches = launches[: int(count)], launches[int(count) :]
        operations = sum(
            (it["instructions"]["float"] + 2 * it["instructions"]["fma"])
            * math.prod(it["grid"])
            // it["effort"]["blocks"]
            for it in own
        )
        if name not in rows:
            rows[name] = estimate(Kernel(name, "0", operations, int(up) + int(down), 0), own, resources, True)
    return list(rows.values())


def estimate_suite(
    program: Path, dump: Path, driver: dict[str, str], scratch: Path, detail: bool
) -> list[list[object]]:
    def row(kernel: Kernel) -> list[object]:
        sample = SAMPLES[kernel.name in time_model.STEPS]
        launches, _ = sampled([program, kernel.id, "--once"], driver, scratch / kernel.name, sample)
        return estimate(kernel, launches, sass.assemble(ptx_of(dump, kernel.name)).kernels, detail)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(row, suite.kernels_of(program, "large")))


def report_estimates(rows: list[list[object]]) -> None:
    suite.table(["kernel", "launches", "estimated us", "mostly", "floor us", "set by", "over floor"], rows)
    ratios = [row[-1] for row in rows if isinstance(row[-1], float)]
    near, far = sum(ratio <= 2 for ratio in ratios), sum(ratio > 5 for ratio in ratios)
    print(f"Estimates, not timings: {near} of {len(rows)} are within 2x of the floor, and {far} beyond 5x.")


def ptx_of(dump: Path, name: str) -> Path:
    return dump / f"offload_bench.{name}.{name}.ptx"


def simulate(program: Path, kernel: Kernel, driver: dict[str, str], log: Path) -> Counts:
    env = driver | {"OFFLOAD_SIM_STATS": str(log), "OFFLOAD_SIM_RACES": "0"}
    result = suite.measure(program, kernel, "gpu", ["--seconds", "0"], env=env)
    if result is None or result.is_failure:
        raise SystemExit(f"{kernel.name} fails on the simulator")
    launches = launches_in(log)
    traffic = [launch[direction] for launch in launches for direction in ("global_loads", "global_stores")]
    moved, used = (sum(each[key] for each in traffic) for key in ("bytes_moved", "bytes_used"))
    return Counts(len(launches), moved, used, sum(launch["bank_conflicts"] for launch in launches))


def verdict(is_met: bool, text: str) -> None:
    print(f"- {'Met' if is_met else 'NOT MET'}: {text}")


def report(everything: dict[str, Figures]) -> None:
    header = ["kernel", "size", "launches", "registers", "spilled bytes", "global bytes used", "bank conflicts"]
    rows = [
        [name, f.kernel.size, f.counts.launches, f.module.most_registers, f.spilled_bytes]
        + [f"{f.used:.0%}", f.counts.bank_conflicts]
        for name, f in everything.items()
    ]
    suite.table(header, rows)

    spilling = [name for name, f in everything.items() if f.spilled_bytes]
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
    parser.add_argument(
        "--model", action="store_true", help="estimate times at the large size, and not count at a small one"
    )
    parser.add_argument(
        "--dump", type=Path, help="estimate the calls of the command that follows, built with this OFFLOAD_DUMP"
    )
    args = parser.parse_args()

    sizes = {name: size for size, names in SIZES.items() for name in names.split()}
    everything = {}
    with tempfile.TemporaryDirectory() as scratch:
        driver = suite.as_driver(suite.build_simulator(suite.OUTPUT), Path(scratch))
        if args.dump:
            return report_estimates(estimate_calls(args.kernels, args.dump, driver, Path(scratch) / "log"))
        dump = suite.OUTPUT / "dump"
        # Large slices run in pieces, whose launches hide behind the copies.
        program = suite.build("reassociate,buffers" if args.model else "reassociate", args.kernels, dump=dump)
        if args.model:
            return report_estimates(estimate_suite(program, dump, driver, Path(scratch), bool(args.kernels)))
        for name in (kernel.name for kernel in suite.kernels_of(program, "small")):
            print(name, file=sys.stderr)
            [kernel] = suite.kernels_of(program, sizes.get(name, "128"), [name])
            counts = simulate(program, kernel, driver, Path(scratch) / name)
            if counts.launches:
                ptx = ptx_of(dump, name)
                oldest = ptx.with_suffix(".sm_75") if ptx.with_suffix(".sm_75").exists() else ptx
                modules = [sass.assemble(ptx), sass.assemble(oldest, "sm_75"), sass.assemble(ptx, "sm_120")]
                everything[name] = Figures(kernel, modules[0], max(it.spilled_bytes for it in modules), counts)
            else:
                print(f"{name} launches no kernel.")
    report(everything)


if __name__ == "__main__":
    main()
