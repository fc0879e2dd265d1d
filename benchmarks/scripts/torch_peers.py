"""Checks and times ten of the kernels under `torch.compile`, and a copy. It prints lines like the suite's.

The inputs and the plain results are those that the suite keeps with `--expected` and `--inputs`.
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from suite import Kernel

ALPHA, BETA = 1.5, 1.2

Shape = tuple[int, ...]
Tensors = tuple[Tensor, ...]


@dataclass(frozen=True)
class Peer:
    """`function` takes and returns arrays of the kernel, which `inputs` and `outputs` give by their positions."""

    function: Callable[..., Tensors]
    dtype: torch.dtype
    inputs: dict[int, Shape]
    outputs: list[int]
    # How many calls make one run of the kernel.
    calls: int = 1


def jacobi_step(a: Tensor, b: Tensor) -> Tensors:
    for old, new in ((a, b), (b, a)):
        new[1:-1, 1:-1] = 0.2 * (old[1:-1, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:] + old[2:, 1:-1] + old[:-2, 1:-1])
    return a, b


def accelerations(x: Tensor, y: Tensor, z: Tensor, mass: Tensor) -> Tensors:
    dx, dy, dz = (axis[None, :] - axis[:, None] for axis in (x, y, z))
    squared = dx * dx + dy * dy + dz * dz + 0.01
    pull = mass / (squared * squared.sqrt())
    return tuple((d * pull).sum(1) for d in (dx, dy, dz))


def peer_for(kernel: Kernel) -> Peer:
    f32, f64 = torch.float32, torch.float64
    shapes: dict[int, Shape]
    match [kernel.name, *map(int, kernel.size.split("x"))]:
        case ["gemm", int(i), int(j), int(k)]:
            return Peer(lambda c, a, b: (ALPHA * (a @ b) + BETA * c,), f64, {0: (i, j), 1: (i, k), 2: (k, j)}, [0])
        case ["two_mm", int(i), int(j), int(k), int(n)]:
            shapes = {1: (i, k), 2: (k, j), 3: (j, n), 4: (i, n)}
            return Peer(lambda a, b, c, d: (ALPHA * (a @ b) @ c + BETA * d,), f64, shapes, [4])
        case ["atax", int(m), int(n)]:
            return Peer(lambda a, x: ((a @ x) @ a,), f64, {0: (m, n), 1: (n,)}, [2])
        case ["jacobi_2d", int(steps), int(n)]:
            return Peer(jacobi_step, f64, {0: (n, n), 1: (n, n)}, [0, 1], steps)
        case ["saxpy", int(n)]:
            return Peer(lambda x, y: (y.add_(1.5 * x),), f32, {0: (n,), 1: (n,)}, [1])
        case ["dot", int(n)]:
            return Peer(lambda x, y: ((x * y).sum(),), f64, {0: (n,), 1: (n,)}, [2])
        case ["transpose", int(m), int(n)]:
            return Peer(lambda a: (a.t().contiguous(),), f32, {0: (m, n)}, [1])
        case ["softmax", int(m), int(n)]:
            return Peer(lambda x: (torch.softmax(x, 1),), f32, {0: (m, n)}, [1])
        case ["convolution", int(h), int(w), int(k)]:
            shapes = {0: (1, 1, h + k - 1, w + k - 1), 1: (1, 1, k, k)}
            return Peer(lambda x, f: (torch.conv2d(x, f),), f32, shapes, [2])
        case ["nbody", int(n)]:
            return Peer(accelerations, f32, dict.fromkeys(range(4), (n,)), [4, 5, 6])
    raise ValueError(f"there is no peer for {kernel.id}")


def fastest(body: Callable[[], object], device: str) -> float:
    wait = torch.get_device_module(device).synchronize

    def once() -> float:
        wait()
        start = time.perf_counter()
        body()
        wait()
        return time.perf_counter() - start

    return min(once() for _ in range(10))


def measure(kernel: Kernel, device: str, folder: Path) -> str:
    """Return the seconds, or what is wrong."""
    if kernel.name == "copy":
        source, target = (torch.ones(int(kernel.size) // 4, device=device) for _ in range(2))
        return f"{fastest(lambda: target.copy_(source), device):.9f}"
    peer = peer_for(kernel)

    def load(kind: str, at: int) -> Tensor:
        contents = bytearray((folder / f"{kernel.id}.{kind}{at}").read_bytes())
        return torch.frombuffer(contents, dtype=peer.dtype).to(device, copy=True)

    arguments = [load("input", at).reshape(shape).clone() for at, shape in peer.inputs.items()]
    compiled = torch.compile(peer.function, dynamic=False)

    def run() -> Tensors:
        for _ in range(peer.calls):
            results: Tensors = compiled(*arguments)
        return results

    for at, got in zip(peer.outputs, run(), strict=True):
        expected = load("expected", at)
        error = float((got.reshape(expected.shape) - expected).abs().max())
        # This way round, a NaN is wrong too.
        if not error <= kernel.tolerance * float(expected.abs().max()):
            return f"wrong\tarray {at} is off by {error:g}"
    return f"{fastest(run, device):.9f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cuda", "cpu"])
    parser.add_argument("folder", type=Path, help="with the inputs and the plain results")
    parser.add_argument("kernels", nargs="+", type=lambda text: Kernel(**json.loads(text)), help="each as JSON")
    args = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False
    for kernel in args.kernels:
        print(kernel.name, kernel.size, "torch", measure(kernel, args.device, args.folder), sep="\t", flush=True)


if __name__ == "__main__":
    main()
