"""Keeps what it takes to mend a failed step with no GPU, in one archive."""

import functools
import re
import threading
import time
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

# Rust's strings have no terminator, so a module ends at the last brace of the lines that look like PTX.
MODULE = re.compile(rb"\.version \d+\.\d+\n(?:(?!\.version)(?:[\t .{}()$;/][\t -~]*)?\n)*\}\n")
LOG_LINES = 2000


@functools.cache
def modules_in(program: Path) -> list[str]:
    """The very PTX that an executable hands to the driver."""
    return [module.decode() for module in MODULE.findall(program.read_bytes())]


def modules_of(program: Path, functions: Iterable[str]) -> dict[str, str]:
    """The modules of these functions, by file name."""
    entry = re.compile(rf"\.entry ((?:{'|'.join(map(re.escape, functions))})(?:_\d+)+)_line\d+\(")
    found = ((entry.search(module), module) for module in modules_in(program))
    return {f"ptx/{name[1]}-{zlib.crc32(module.encode()):08x}.ptx": module for name, module in found if name}


class Evidence:
    """Each failure gets a folder in the archive. They share the PTX, which is most of the size."""

    def __init__(self, archive: Path) -> None:
        self._archive, self._lock = archive, threading.Lock()

    def keep(self, step: str, log: Sequence[str], faults: Path | None = None, program: Path | None = None) -> None:
        """`faults` was the step's OFFLOAD_FAULT_DIR. The PTX is that of the functions in its id or its log."""
        functions = {re.split("[/@]", step)[1], *re.findall(r"offload: fn=(\w+)", "\n".join(log))}
        modules = modules_of(program, functions) if program else {}
        folder = f"{step}/{time.strftime('%Y%m%d-%H%M%S')}"
        with self._lock, zipfile.ZipFile(self._archive, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(f"{folder}/log.txt", "\n".join([*log[:1], *log[1:][-LOG_LINES:], *modules, ""]))
            for name in modules.keys() - archive.namelist():
                archive.writestr(name, modules[name])
            if faults:
                for file in faults.rglob("*"):
                    archive.write(file, f"{folder}/faults/{file.relative_to(faults)}")
