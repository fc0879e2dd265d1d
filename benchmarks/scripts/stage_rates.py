"""Stage 2: the costs and rates by which `auto` chooses a device."""

from collections.abc import Sequence

import suite
from journal import Outcome
from machine import Machine
from steps import Batch, Runner
from worker import output_of

# Each constant of offload-rt/src/auto/rates.rs, and the quantity or the quotient that measures it.
CONSTANTS = {
    "START_CUDA": "start_cuda",
    "LOAD_MODULE, least": "load_small_module",
    "LOAD_MODULE, for a product": "load_product_module",
    "gpu: parallel, for each cycle": "gpu_parallel / gpu_cycles",
    "gpu: serial": "gpu_serial",
    "gpu: memory, share of the peak": "gpu_memory / gpu_peak_memory",
    "gpu: launch": "gpu_launch",
    "cpu: parallel, for each thread": "cpu_parallel / cpu_threads",
    "cpu: serial": "cpu_serial",
    "cpu: memory, for each thread": "cpu_memory_one_thread",
    "cpu: memory, at most": "cpu_memory",
    "cpu: launch": "cpu_launch",
    "Traffic: rate, at most": "round_trip",
    "Traffic: rate, share of the CPU's": "round_trip / cpu_memory",
    "Traffic: latency up": "upload_latency",
    "Traffic: latency down": "download_latency",
}


def read_quantity(step: str, log: Sequence[str]) -> Outcome | None:
    return Outcome("ok", float(log[-1].split("\t")[1])) if log[-1].startswith(f"{step}\t") else None


def run(machine: Machine, runner: Runner) -> None:
    program, limit = machine.programs / "rates", machine.limit(30)
    units = dict(line.split("\t") for line in output_of([program, "--list"], limit, runner.budget))
    options = ["--tiny"] if machine.is_rehearsal else []
    batch = Batch(
        "rates", [*units], lambda some: [program, *options, *some], read_quantity, limit, machine.env, program
    )
    runner.run([batch])

    values = {name: outcome.value if (outcome := runner.outcome(batch.id(name))) else None for name in units}

    def evaluate(formula: str) -> str | None:
        dividend, _, divisor = formula.partition(" / ")
        above, below = values[dividend], values[divisor] if divisor else 1.0
        return f"{above / below:.2e}" if above is not None and below else None

    suite.table(["quantity", "value", "unit"], [[name, evaluate(name), unit] for name, unit in units.items()])
    suite.table(["in rates.rs", "value", "from"], [[name, evaluate(it), it] for name, it in CONSTANTS.items()])
