#!/usr/bin/env python3
"""Time the suite's CPU kernels beside C compilers, plain Rust, rayon and OpenBLAS, and print one table.

Needs gcc, and Debian's clang-22, libpolly-22-dev, libomp-22-dev and libopenblas-dev.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import chart
import suite
from suite import ADDED, OUTPUT, PEERS, VARIED, Kernel, Result

# At its default position Polly misses the products of three_mm, and gets gemver wrong.
POLLY = ["clang-22", "-mllvm", "-polly", "-mllvm", "-polly-position=early", "-mllvm", "-polly-vectorizer=stripmine"]
# The likely winners come first, since the best time so far limits how long the others may take.
C_COMPILERS = {
    "clang omp": ["clang-22", "-fopenmp"],
    "polly par": [*POLLY, "-mllvm", "-polly-parallel", "-lgomp"],
    "gcc omp": ["gcc", "-fopenmp"],
    "polly": POLLY,
    "clang": ["clang-22"],
    "gcc": ["gcc"],
}
COMPILERS = ["rust", *C_COMPILERS]
OURS = ["reassociate", "exact"]
COLUMNS = [*COMPILERS, "rayon", "openblas", *OURS]

# A contender's program, and its name there.
Contenders = dict[str, tuple[Path, str]]
Row = dict[str, Result]


def build_peer(name: str, compiler: Sequence[str], sources: Sequence[str]) -> str:
    library = OUTPUT / f"{name.replace(' ', '-')}.so"
    flags = ["-O3", "-march=native", "-ffast-math", "-shared", "-fPIC", "-o", str(library)]
    inputs = [PEERS / source for source in sources]
    if not library.exists() or any(file.stat().st_mtime > library.stat().st_mtime for file in PEERS.iterdir()):
        subprocess.run([compiler[0], *flags, *inputs, *compiler[1:], "-lm"], check=True)
    return f"{name}={library}"


def build(kernels: Sequence[str], columns: Sequence[str]) -> Contenders:
    command = ["rustc", "-p", "offload-bench", "--bin", "offload-bench", "--", "-C", "target-cpu=native"]
    native = suite.cargo(command, "offload-bench", OUTPUT / "native", {"KERNELS": ",".join(kernels)})
    contenders = {"rust": (native, "plain"), "rayon": (native, "rayon")}
    for name in columns:
        if name in C_COMPILERS:
            contenders[name] = native, build_peer(name, C_COMPILERS[name], ["algebra.c", "sweeps.c", "others.c"])
        elif name == "openblas":
            contenders[name] = native, build_peer(name, ["gcc", "-lopenblas"], ["blas.c"])
        elif name in OURS:
            contenders[name] = suite.build(name, kernels), "cpu"
    return contenders


def fastest_compiler(row: Row) -> str | None:
    times = {name: row[name].seconds for name in COMPILERS if name in row}
    return min((name for name in times if times[name]), key=lambda name: times[name] or 0, default=None)


def fill(row: Row, kernel: Kernel, contenders: Contenders, columns: Sequence[str], options: Sequence[str]) -> None:
    """Measure these columns. A peer keeps its time from an earlier run if that was shorter."""
    for name in columns:
        best = row.get(fastest_compiler(row) or "")
        limit = 4 + 2 * best.seconds if best and best.seconds and name in C_COMPILERS else None
        program, contender = contenders[name]
        new, old = suite.measure(program, kernel, contender, options, limit), row.get(name)
        was_shorter = new and old and old.seconds and old.seconds < (new.seconds or float("inf"))
        if new and (name in OURS or new.is_failure or not was_shorter):
            row[name] = new


def report(rows: dict[Kernel, Row], size: str, picture: Path | None) -> None:
    def against(peer: str | None, mode: str, kernels: Sequence[Kernel]) -> dict[str, float | None]:
        """Against each kernel's fastest compiler, unless a peer is named."""
        peers = {kernel: rows[kernel].get(peer or fastest_compiler(rows[kernel]) or "") for kernel in kernels}
        return {kernel.name: suite.ratio(peers[kernel], rows[kernel].get(mode)) for kernel in kernels}

    speedups = [against(None, mode, list(rows)) for mode in OURS]
    lines = [[k.name, *map(row.get, COLUMNS), *(each[k.name] for each in speedups)] for k, row in rows.items()]
    print(f"\n### Size: {size}")
    suite.table(["ms", *COLUMNS, *(f"{mode} gain" for mode in OURS)], lines)
    print("The gains are over the fastest compiler. `slow`: stopped after twice the best time so far, plus 4 s.")
    print("`*`: no parallel kernel was launched.\n")
    polybench = [kernel for kernel in rows if kernel.is_polybench]
    added, varied = ([kernel for kernel in rows if kernel.name in names] for names in (ADDED, VARIED))
    for mode in OURS:
        suite.summary(f"PolyBench, {mode}, over the fastest compiler", against(None, mode, polybench))
        suite.summary(f"The added kernels, {mode}, over rayon", against("rayon", mode, added))
        suite.summary(f"The varied kernels, {mode}, over rayon", against("rayon", mode, varied))
        suite.summary(f"The products, {mode}, over OpenBLAS", against("openblas", mode, list(rows)))
    gains = {name: gain for name, gain in against(None, "reassociate", polybench).items() if gain}
    if picture and gains:
        title = f"PolyBench on the CPU, size {size}: #[offload(reassociate)] over the fastest compiler"
        picture.write_text(chart.bars(title, gains))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help="default: all")
    parser.add_argument("--size", default="small,odd,large", help="one table for each (default: %(default)s)")
    parser.add_argument("--seconds", default="0.3", help="how long to repeat each measurement (default: %(default)s)")
    parser.add_argument("--only", default=",".join(COLUMNS), help="the columns to measure (default: %(default)s)")
    parser.add_argument(
        "--keep", type=Path, help="a folder that keeps plain results and peers' best times between runs"
    )
    parser.add_argument("--fastest", action="store_true", help="of the compilers, time only the fastest in --keep")
    parser.add_argument("--chart", type=Path, help="an SVG file for the PolyBench gains at the last size")
    args = parser.parse_args()
    wanted = [name for name in args.only.split(",") if name]
    if unknown := set(wanted) - set(COLUMNS):
        parser.error(f"there is no column {unknown.pop()!r}")

    # These make OpenBLAS take slower kernels than it would choose.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    # Polly packs matrices on the stack.
    resource.setrlimit(resource.RLIMIT_STACK, (256 << 20, resource.getrlimit(resource.RLIMIT_STACK)[1]))
    contenders = build(args.kernels, wanted)
    has_failed = False
    for size in args.size.split(","):
        rows: dict[Kernel, Row] = {}
        for kernel in suite.kernels_of(contenders["rust"][0], size):
            print(f"{kernel.name} {kernel.size}", file=sys.stderr)
            with tempfile.TemporaryDirectory() as scratch:
                folder = args.keep or Path(scratch)
                folder.mkdir(parents=True, exist_ok=True)
                kept = folder / f"{kernel.name}-{kernel.size}.json"
                earlier = json.loads(kept.read_text()) if kept.exists() else {}
                row = rows[kernel] = {name: Result(*fields) for name, fields in earlier.items()}
                fastest = fastest_compiler(row)
                skipped = set(COMPILERS) - {fastest} if args.fastest and fastest else set()
                columns = [name for name in COLUMNS if name in wanted and name not in skipped]
                fill(row, kernel, contenders, columns, ["--seconds", args.seconds, "--expected", str(folder)])
                kept.write_text(json.dumps({name: [result.seconds, result.note] for name, result in row.items()}))
                has_failed |= any(row[name].is_failure for name in OURS if name in row)
        report(rows, size, args.chart)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
