#!/usr/bin/env python3
"""Build all that the GPU benchmark needs into one folder, which runs on a machine with no Rust and no network."""

import argparse
import shutil
import subprocess
from pathlib import Path

import suite

LIMIT = 60 << 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help="default: all")
    parser.add_argument("--to", type=Path, default=suite.OUTPUT / "gpu", help="default: %(default)s")
    args = parser.parse_args()

    programs = args.to / "programs"
    built = [suite.build(features, args.kernels, programs) for features in ("reassociate", "reassociate,buffers")]
    built.append(suite.cargo(["test", "--no-run", "--test", "conformance"], "conformance", programs / "conformance"))
    built.append(suite.cargo(["build", "--bench", "speed"], "speed", programs / "speed"))
    built.append(suite.build_simulator(programs))
    subprocess.run(["strip", *built], check=True)
    shutil.copytree(suite.PEERS, args.to / "peers", dirs_exist_ok=True)
    shutil.copytree(Path(__file__).parent, args.to / "scripts", dirs_exist_ok=True)

    size = sum(file.stat().st_size for file in args.to.rglob("*"))
    print(f"{args.to} has {size / 2**20:.1f} MiB. Copy it to the GPU machine and run scripts/gpu_run.py in it.")
    if size > LIMIT:
        raise SystemExit(f"that is more than {LIMIT >> 20} MiB")


if __name__ == "__main__":
    main()
