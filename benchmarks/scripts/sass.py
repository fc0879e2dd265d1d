"""What NVIDIA's assembler makes of a PTX module."""

import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

# What is predicated on `!PT` never runs, and so does not match.
INSTRUCTION = re.compile(r"\s*/\*[0-9a-f]+\*/\s+(?:@!?U?P\d )?([A-Z][\w.]*)(.*)")
FLOAT = ("FFMA", "FADD", "FMUL", "FMNMX", "DFMA", "DADD", "DMUL")


@dataclass(frozen=True)
class Loop:
    """The instructions of an innermost loop, by their full opcodes."""

    opcodes: Counter[str]

    def count(self, *families: str) -> int:
        return sum(n for opcode, n in self.opcodes.items() if opcode.split(".")[0] in families)

    @property
    def floats(self) -> int:
        return self.count(*FLOAT)

    @property
    def wide_shared_loads(self) -> int:
        return sum(n for opcode, n in self.opcodes.items() if opcode.startswith("LDS.") and ".128" in opcode)


@dataclass(frozen=True)
class Resources:
    registers: int
    shared_bytes: int


@dataclass(frozen=True)
class Module:
    kernels: dict[str, Resources]
    most_registers: int
    spilled_bytes: int
    # The innermost loop with the most float arithmetic.
    main_loop: Loop


def assemble(ptx: Path, arch: str = "sm_90") -> Module:
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        command: list[str | Path] = ["ptxas", "-v", f"-arch={arch}", ptx, "-o", cubin.name]
        log = subprocess.run(command, capture_output=True, text=True)
        if log.returncode:
            raise SystemExit(f"ptxas rejects {ptx}:\n{log.stderr}")
        listing = subprocess.check_output(["nvdisasm", "-c", cubin.name], text=True)
    entries = re.findall(r"entry function '(\w+)'.*?Used (\d+) registers([^\n]*)", log.stderr, re.DOTALL)
    return Module(
        kernels={
            name: Resources(int(registers), sum(map(int, re.findall(r"(\d+) bytes smem", rest))))
            for name, registers, rest in entries
        },
        most_registers=max(map(int, re.findall(r"Used (\d+) registers", log.stderr)), default=0),
        spilled_bytes=sum(map(int, re.findall(r"(\d+) bytes spill stores", log.stderr))),
        main_loop=max(innermost_loops(listing), key=lambda loop: loop.floats, default=Loop(Counter())),
    )


def innermost_loops(listing: str) -> list[Loop]:
    opcodes: list[str] = []
    labels: dict[str, int] = {}
    spans: list[range] = []
    for line in listing.splitlines():
        if line.startswith(".L") and line.endswith(":"):
            labels[line[:-1]] = len(opcodes)
        elif found := INSTRUCTION.match(line):
            opcodes.append(found[1])
            target = re.search(r"`\((\.L\w+)\)", found[2])
            if found[1].startswith("BRA") and target and target[1] in labels:
                spans.append(range(labels[target[1]], len(opcodes)))
    inner = [a for a in spans if not any(a != b and a.start <= b.start and b.stop <= a.stop for b in spans)]
    return [Loop(Counter(opcodes[span.start : span.stop])) for span in inner]
