"""Estimates what launches would take on an H100 SXM, from the simulator's counts of a sample of their blocks.

Nothing here is a timing, and the model has not been checked against a GPU. The rates are from NVIDIA's data sheet,
less a tenth for memory. The latencies and the cost of a launch are assumptions.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sass import Resources
from suite import Kernel

MULTIPROCESSORS = 132
CYCLE = 1 / 1.755e9
MEMORY, CACHE, CACHE_BYTES = 3.0e12, 5.5e12, 40e6
LAUNCH = 2.5e-6
# The bytes that one multiprocessor gets from the second-level cache in a cycle.
PORT = 64
# One step of a recurrence that the threads of a block take together.
STEP = 100 * CYCLE

# The steps that any order of a kernel's work takes one after the other, from its sizes.
STEPS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(["cholesky", "lu", "trisolv", "floyd_warshall", "nussinov"], lambda n: n),
    "ludcmp": lambda n: 3 * n,
    "durbin": lambda n: 4 * n,
    "gramschmidt": lambda _, n: 8 * n,
    "deriche": lambda w, h: (w + h) // 8,
    # Two sweeps, in which each element waits for a division.
    "adi": lambda steps, n: 2 * steps * n,
    "seidel_2d": lambda steps, n: 4 * steps + 3 * n,
    **dict.fromkeys(["jacobi_1d", "jacobi_2d", "heat_3d", "fdtd_2d"], lambda steps, *_: 2 * steps),
}
# A multiply-add counts as two operations. These kernels have next to none, so each of theirs takes an instruction.
UNFUSED = "floyd_warshall nussinov min_plus hamming jacobi_1d jacobi_2d seidel_2d".split()


@dataclass(frozen=True)
class Time:
    """Seconds, by what bounds them."""

    parts: dict[str, float]

    @property
    def seconds(self) -> float:
        return sum(self.parts.values())

    @property
    def bound(self) -> str:
        return max(self.parts, key=self.parts.__getitem__)


def resident_blocks(threads: int, resources: Resources) -> int:
    warps = math.ceil(threads / 32)
    by_registers = 65536 // (warps * 32 * math.ceil(resources.registers / 8) * 8)
    return max(1, min(32, 64 // warps, by_registers, (228 << 10) // (resources.shared_bytes + 1024)))


def bounds(launch: Mapping[str, Any], resources: Resources, array_bytes: int) -> dict[str, float]:
    effort, is_cached = launch["effort"], array_bytes < CACHE_BYTES
    cycles, longest = (max(1, effort[key][0 if is_cached else 1]) for key in ("cycles", "longest"))
    # Blocks that differ, as those of a triangle do, count as fewer of the longest.
    sampled = cycles / longest
    blocks = math.prod(launch["grid"]) * sampled / effort["blocks"]
    each = {key: effort[key] / sampled for key in ("issued", "doubles", "loaded", "reloaded", "stored")}
    requests = launch["shared_requests"] + launch["bank_conflicts"]
    requests += sum(
        max(launch[way]["requests"], launch[way]["sectors"] / 4) for way in ("global_loads", "global_stores")
    )
    in_turn = math.ceil(blocks / MULTIPROCESSORS)
    waves = math.ceil(in_turn / resident_blocks(math.prod(launch["block"]), resources))
    loaded = 32 * blocks * (each["loaded"] - each["reloaded"] * (1 - 1 / in_turn))
    stored = 32 * blocks * each["stored"]
    cache = max((loaded + stored) / CACHE, in_turn * loaded / blocks / PORT * CYCLE)
    # A multiprocessor issues four instructions in a cycle, of which two may be `f64` and one an access to memory.
    return {
        "arithmetic": in_turn * max(each["issued"] / 4, each["doubles"] / 2) * CYCLE,
        "requests": in_turn * requests / sampled * CYCLE,
        "memory": max(cache, 0 if is_cached else (min(loaded, array_bytes) + stored) / MEMORY),
        "latency": waves * longest * CYCLE,
    }


def modelled(array_bytes: int, launches: Sequence[Mapping[str, Any]], resources: Mapping[str, Resources]) -> Time:
    parts = {"launches": LAUNCH * len(launches)}
    for launch in launches:
        bound, seconds = max(bounds(launch, resources[launch["kernel"]], array_bytes).items(), key=lambda it: it[1])
        parts[bound] = parts.get(bound, 0) + seconds
    return Time(parts)


def floor(kernel: Kernel, is_double: bool) -> Time:
    """One launch, and the greatest of the bytes, the operations and the sequential steps."""
    steps = STEPS[kernel.name](*map(int, kernel.size.split("x"))) if kernel.name in STEPS else 0
    lanes = 64 if is_double else 128
    least = {
        "bytes": kernel.bytes / (CACHE if kernel.bytes < CACHE_BYTES else MEMORY),
        "operations": kernel.operations / (MULTIPROCESSORS * lanes * (1 if kernel.name in UNFUSED else 2)) * CYCLE,
        "steps": steps * STEP,
    }
    return Time(dict([max(least.items(), key=lambda it: it[1]), ("a launch", LAUNCH)]))
