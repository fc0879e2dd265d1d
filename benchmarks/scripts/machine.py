"""Where the stages run: the bundle's programs, on a GPU or in a rehearsal on the simulator."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import suite
from journal import Outcome
from steps import Batch
from worker import Budget, Command, output_of

# The executables shrink to a third in this archive.
PROGRAMS = "programs.tar.gz"
# The builds of the suite, by their features.
REASSOCIATE, EXACT, ON_SLICES = "reassociate-buffers", "exact-buffers", "reassociate"
TESTS = ["conformance", "language", "kernels"]
SIMULATOR = "liboffload_sim.so"
# Sizes that fill no tile, and that the simulator gets through quickly. They differ, so that none can pass for another.
TINY = "21x19x17x15x13"


def unpack(bundle: Path, scratch: Path) -> Path:
    """Return the folder of the programs."""
    shutil.unpack_archive(bundle / PROGRAMS, scratch / "programs")
    return scratch / "programs"


@dataclass(frozen=True)
class Machine:
    name: str
    programs: Path
    scratch: Path
    # The variables that choose the CUDA driver.
    env: Mapping[str, str]
    is_rehearsal: bool

    @staticmethod
    def with_gpu(programs: Path, scratch: Path) -> "Machine":
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        return Machine(output_of(query, 60, Budget(60))[0], programs, scratch, {}, is_rehearsal=False)

    @staticmethod
    def simulated(programs: Path, scratch: Path) -> "Machine":
        env = suite.as_driver(programs / SIMULATOR, scratch)
        return Machine("a rehearsal on the simulator", programs, scratch, env, is_rehearsal=True)

    def limit(self, seconds: float) -> float:
        """A step's time limit. A rehearsal may share a few cores with other work."""
        return seconds * (10 if self.is_rehearsal else 1)

    def kernels(self, size: str, names: Sequence[str] = ()) -> list[suite.Kernel]:
        return suite.kernels_of(self.programs / ON_SLICES, size, names, self.limit(60))

    def bench(self, name: str, build: str, kernels: Sequence[suite.Kernel], options: Command) -> Batch:
        """A build of the suite checks and times each kernel."""
        program, steps = self.programs / build, [kernel.id for kernel in kernels]
        return Batch(name, steps, lambda some: [program, *options, *some], read_time, self.limit(45), self.env, program)


def read_time(step: str, log: Sequence[str]) -> Outcome | None:
    """Read a line of the form that the suite prints."""
    if not log[-1].startswith(step.replace("@", "\t") + "\t"):
        return None
    if (result := suite.result_of(log[-1])) is None:
        return Outcome("skipped", note="it does not have this kernel")
    if result.is_failure:
        return Outcome("wrong", note=log[-1].rpartition("\t")[2])
    return Outcome("ok", result.seconds, result.note)
