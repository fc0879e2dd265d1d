#!/usr/bin/env python3
"""Build all that gpu_run.py needs into one folder, which runs on a machine with no Rust and no network."""

import argparse
import hashlib
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

import suite
from machine import EXACT, ON_SLICES, PROGRAMS, REASSOCIATE, SIMULATOR, TESTS

LIMIT = 50 << 20


def build_tests(programs: Path, fuzzed: int) -> None:
    """These take the dev profile, as in `cargo test`. Their kernels are optimised all the same."""
    command = ["test", "--no-run", *(f"--test={name}" for name in TESTS)]
    for target, file in [*zip(TESTS, TESTS, strict=True), ("offload_sim", SIMULATOR)]:
        suite.cargo(command, target, programs / file, {"OFFLOAD_STRICT": "1"}, "dev")
    fuzzer = ["cargo", "run", "-p", "offload-fuzz", "--", "--count", str(fuzzed), "--export", str(programs)]
    subprocess.run(fuzzer, cwd=suite.ROOT, check=True)


def build_benchmarks(programs: Path, kernels: Sequence[str], profile: str) -> None:
    for build in (REASSOCIATE, EXACT, ON_SLICES):
        suite.build(build.replace("-", ","), kernels, programs, profile=profile)
    command = ["build", "-p", "offload-bench", "--bin", "rates"]
    suite.cargo(command, "rates", programs / "rates", suite.variables(kernels), profile)


def pack(programs: Path, archive: Path) -> str:
    """Return a hash of the programs and the peers. Results count only for those that gave them."""
    files = sorted(programs.iterdir())
    subprocess.run(["strip", *files], check=True)
    with tarfile.open(archive, "w:gz", compresslevel=4) as tar:
        for file in files:
            tar.add(file, file.name)
    contents = b"".join(file.read_bytes() for file in [*files, *sorted(suite.PEERS.iterdir())])
    return hashlib.sha256(contents).hexdigest()[:12]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help="default: all")
    parser.add_argument("--to", type=Path, default=suite.OUTPUT / "gpu", help="default: %(default)s")
    parser.add_argument("--fuzz", type=int, default=100, help="the number of fuzzer programs (default: %(default)s)")
    parser.add_argument("--profile", default="release", help="the benchmarks' profile; dev is only for a rehearsal")
    args = parser.parse_args()

    bundle, peers, scripts = args.to, args.to / "peers", args.to / "scripts"
    bundle.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as programs:
        build_tests(Path(programs), args.fuzz)
        build_benchmarks(Path(programs), args.kernels, args.profile)
        version = pack(Path(programs), bundle / PROGRAMS)
    (bundle / "version").write_text(f"{version} ({args.profile})\n")
    shutil.copytree(suite.PEERS, peers, dirs_exist_ok=True)
    shutil.copytree(Path(__file__).parent, scripts, ignore=shutil.ignore_patterns(".*", "__*"), dirs_exist_ok=True)

    size = sum(file.stat().st_size for file in [bundle / PROGRAMS, *peers.iterdir(), *scripts.iterdir()])
    print(f"{bundle} has {size / 2**20:.1f} MiB. Copy it to the GPU machine and run scripts/gpu_run.py in it.")
    if size > LIMIT:
        raise SystemExit(f"that is more than {LIMIT >> 20} MiB")


if __name__ == "__main__":
    main()
