"""Predicts xhpl's time on many H100s from one measured GPU, and prints Markdown tables.

It replays the steps of hpl/solve/lu.c with the default settings (DEPTH 1, BCAST 1ringM, U gathered
round a ring) and the NCCL transport. docs/scaling.md lists the assumptions.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

Record = dict[str, Any]

MULTIPROCESSORS = 132
# These repeat the program's own constants, from the files named.
SHARES = (8, 16, 32)  # schedule.c
FLOPS, PANEL_FLOPS, BYTES, COLUMN_SECONDS, COLUMN_BYTES = 0.4e12, 0.3e12, 50e9, 20e-6, 100
SECTIONS, ALIGN = 4, 16  # workspace.c
DEPTH_OVERHEAD = 96  # sizing.c
CHUNK = 32 << 20  # transport.c

PHASES = ("panel", "swap", "trsm", "update", "backsolve")
# Where the displaced rows go depends on the pivots, so only their expected number is known.
TOLERANCES = {"panels": 0.0, "rows": 0.02, "pivots": 0.0}


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, unit: int) -> int:
    return ceil_div(a, unit) * unit


def matrix_bytes(lines: float, length: int) -> float:
    """Lines travel with their padding."""
    ld = round_up(max(length, 1), ALIGN)
    return 8 * lines * (ld if ld % 256 else ld + ALIGN)


@dataclass(frozen=True)
class Step:
    first: int
    width: int

    @property
    def end(self) -> int:
        return self.first + self.width


@dataclass(frozen=True)
class Problem:
    n: int
    nb: int
    p: int
    q: int

    @property
    def flops(self) -> float:
        return 2 / 3 * self.n**3 + 3 / 2 * self.n**2

    def steps(self) -> Iterator[Step]:
        first = 0
        while first < self.n:
            left, width = self.n - first, self.nb
            while width % 512 == 0 and left / math.sqrt(self.p * self.q) < 20 * width:
                width //= 2
            step = Step(first, min(left, width - first % width))
            yield step
            first = step.end

    def local(self, index: int, me: int, procs: int) -> int:
        """How many of the first `index` rows or columns a process holds."""
        cycles, rest = divmod(index, self.nb * procs)
        return cycles * self.nb + max(0, min(self.nb, rest - me * self.nb))

    def owner(self, step: Step) -> int:
        return step.first // self.nb % self.q

    def rows_below(self, step: Step) -> list[int]:
        """In each process row."""
        p = self.p
        return [self.local(self.n, r, p) - self.local(step.end, r, p) for r in range(p)]

    def sections(self, start: int, column: int) -> list[tuple[int, int]]:
        """The number and width of each section that has columns from global column `start` on."""
        total = round_up(self.local(self.n + 1, column, self.q), ALIGN)
        size = round_up(ceil_div(total, SECTIONS), self.nb)
        first = self.local(start, column, self.q)
        widths = (min(total, (s + 1) * size) - max(first, s * size) for s in range(SECTIONS))
        return [(s, width) for s, width in enumerate(widths) if width > 0]

    def panel_bytes(self, step: Step, rows_below: int) -> float:
        pivots = 8 * round_up(ceil_div(self.nb, 2), ALIGN)
        return pivots + matrix_bytes(step.width, step.width + rows_below)

    def displaced_rows(self, step: Step) -> float:
        """How many leave the diagonal process row, if any row is as likely a pivot as another."""
        below = self.rows_below(step)
        elsewhere = sum(below) - below[step.first // self.nb % self.p]
        return step.width * elsewhere / (self.n - step.first)


def offer_bytes(step: Step) -> int:
    return 16 + 8 * step.width


def fold_shape(members: int) -> tuple[int, int]:
    """The rounds of a fold by recursive doubling, and the messages of all its members."""
    doublings = members.bit_length() - 1
    extra = members - 2**doublings
    return doublings + 2 * (extra > 0), doublings * 2**doublings + 2 * extra


def volumes(problem: Problem) -> dict[str, float]:
    """The bytes that all ranks send, as a `test` record's `traffic` counts them."""
    p, q = problem.p, problem.q
    sent = dict.fromkeys(TOLERANCES, 0.0)
    steps = list(problem.steps())
    for step, following in zip(steps, [*steps[1:], Step(problem.n, 0)]):
        lanes = [following.width] if following.width else []
        lanes += [width for c in range(q) for _, width in problem.sections(following.end, c)]
        rows = (p - 1) * step.width + problem.displaced_rows(step)
        sent["rows"] += sum(matrix_bytes(rows, width) for width in lanes)
        sent["rows"] += (p - 1) * matrix_bytes(step.width, step.width)
        sent["panels"] += (q - 1) * sum(
            problem.panel_bytes(step, below) for below in problem.rows_below(step)
        )
        sent["pivots"] += step.width * fold_shape(p)[1] * offer_bytes(step)
    return sent


@dataclass(frozen=True)
class Link:
    bandwidth: float  # bytes a second, each way, for each GPU
    latency: float  # of a small message between hosts
    launch: float  # of one round of messages between GPUs

    def rounds(self, count: int, size: float) -> float:
        return count * (self.launch + size / self.bandwidth)

    def chain(self, hops: int, size: float) -> float:
        """Chunks follow each other, one hop a round."""
        chunks = math.ceil(size / CHUNK)
        return self.rounds(chunks + hops - 1, size / chunks) if hops > 0 else 0.0

    def fold(self, members: int, size: float) -> float:
        return fold_shape(members)[0] * (self.latency + size / self.bandwidth)


@dataclass(frozen=True)
class Network:
    gpus_per_node: int
    inside: Link
    between: Link

    def link(self, span: int, ranks: int) -> Link:
        """For groups within aligned runs of `span` ranks. The slowest hop sets a group's pace."""
        local = ranks <= self.gpus_per_node or self.gpus_per_node % span == 0
        return self.inside if local else self.between


FREE_LINK = Link(math.inf, 0, 0)
FREE_NETWORK = Network(1, FREE_LINK, FREE_LINK)


def panel_work(rows: int, width: int, multiprocessors: int) -> float:
    per_entry = width / PANEL_FLOPS + COLUMN_BYTES / BYTES
    return width * COLUMN_SECONDS + rows * width * per_entry / multiprocessors


def share_for(rows: int, width: int, columns: int) -> int:
    def seconds(share: int) -> float:
        update = 2 * rows * width * columns / FLOPS / (MULTIPROCESSORS - share)
        return max(panel_work(rows, width, share), update)

    return min(SHARES, key=seconds) if columns else 0


@dataclass
class Column:
    """When each resource of a process column is next free. Its tallest rank stands for all."""

    bulk: float = 0.0  # the queue of updates
    network: float = 0.0  # NCCL's one queue; a panel has arrived when its broadcast leaves it
    section_done: list[float] = field(default_factory=lambda: [0.0] * SECTIONS)
    reserved: int = 0  # multiprocessors


@dataclass(frozen=True)
class Factored:
    step: Step
    rows_below: int
    displaced_rows: float


class Replay:
    """One solve. `costs` turns each phase's work into seconds, and `work` adds that work up."""

    def __init__(self, problem: Problem, costs: dict[str, float], network: Network) -> None:
        self.problem, self.costs = problem, costs
        ranks = problem.p * problem.q
        self.along, self.down = network.link(problem.q, ranks), network.link(ranks, ranks)
        self.columns = [Column() for _ in range(problem.q)]
        self.work = dict.fromkeys(PHASES, 0.0)
        self.seconds = self.factor() + self.back_substitute()

    def spend(self, phase: str, work: float) -> float:
        self.work[phase] += work
        return work * self.costs[phase]

    def update(self, column: Column, panel: Factored, section: int, width: int) -> float:
        """Exchanges a lane's rows once its section is up to date, then queues its arithmetic."""
        p, depth = self.problem.p, panel.step.width
        column.network = max(column.network, column.section_done[section])
        column.network += matrix_bytes(panel.displaced_rows, width) / self.down.bandwidth
        column.network += self.down.rounds(p - 1, matrix_bytes(depth / p, width))
        share = width / (MULTIPROCESSORS - column.reserved)
        column.bulk = (
            max(column.bulk, column.network)
            + self.spend("swap", depth * share)
            + self.spend("trsm", depth * (depth + DEPTH_OVERHEAD) * share)
            + self.spend("update", 2 * panel.rows_below * (depth + DEPTH_OVERHEAD) * share)
        )
        return column.bulk

    def update_sections(self, panel: Factored, start: int) -> None:
        for index, column in enumerate(self.columns):
            for section, width in self.problem.sections(start, index):
                column.section_done[section] = self.update(column, panel, section, width)

    def make_panel(self, column: Column, panel: Factored, clear: float) -> float:
        p, width = self.problem.p, panel.step.width
        start = clear
        if p > 1:  # the diagonal block goes down two chains, behind the sections' rows
            sharing = self.down.chain(p // 2, matrix_bytes(width, width))
            start = column.network = max(column.network, clear) + sharing
        work = panel_work(width + panel.rows_below, width, column.reserved or MULTIPROCESSORS)
        folds = width * self.down.fold(p, offer_bytes(panel.step))
        return start + self.spend("panel", work) + folds

    def broadcast(self, panel: Factored, made: list[float]) -> None:
        """The root serves its neighbour, then a chain that moves once all its members are ready."""
        root = self.problem.owner(panel.step)
        size = self.problem.panel_bytes(panel.step, panel.rows_below)
        for column, ready in zip(self.columns, made):
            column.network = max(column.network, ready)
        first, *others = self.columns[root:] + self.columns[:root]
        for chain in (others[:1], others[1:]):
            start = max(column.network for column in [first, *chain])
            for hops, column in enumerate(chain, 1):
                column.network = start + self.along.chain(min(hops + 1, len(chain)), size)
            first.network = start + self.along.chain(min(1, len(chain)), size)

    def factor(self) -> float:
        problem = self.problem
        last: Factored | None = None
        for step in problem.steps():
            panel = Factored(step, max(problem.rows_below(step)), problem.displaced_rows(step))
            root = problem.owner(step)
            owner = self.columns[root]
            if last:
                self.update(owner, last, problem.sections(step.first, root)[0][0], step.width)
            made = [column.bulk for column in self.columns]
            for column in self.columns:
                column.reserved = 0
            if last:
                beside = sum(width for _, width in problem.sections(step.end, root))
                owner.reserved = share_for(step.width + panel.rows_below, step.width, beside)
                self.update_sections(last, step.end)
            made[root] = self.make_panel(owner, panel, made[root])
            self.broadcast(panel, made)
            last = panel
        if last:
            self.update_sections(last, problem.n)
        return max(column.bulk for column in self.columns)

    def back_substitute(self) -> float:
        """Blocks are solved one after another, each with a pass over a rank's rows above it."""
        n, nb, p, q = self.problem.n, self.problem.nb, self.problem.p, self.problem.q
        folds = self.along.fold(q, 8 * nb) + self.down.fold(p, 8 * nb)
        return self.spend("backsolve", n * n / p) + ceil_div(n, nb) * folds


def problem_of(record: Record) -> Problem:
    return Problem(record["n"], record["nb"], record["p"], record["q"])


def last_test(path: Path) -> Record:
    records = [json.loads(line) for line in path.read_text().splitlines() if line.strip()]
    tests: list[Record] = [record for record in records if record.get("record") == "test"]
    if not tests:
        raise ValueError("it has no `test` record")
    return tests[-1]


def fit_costs(measured: Record) -> dict[str, float]:
    """The cost of each phase's unit of work, such that its total is the measured one."""
    problem = problem_of(measured)
    if problem.p * problem.q != 1:
        raise ValueError("the measurement must be of one GPU, with --force-exchange")
    work = Replay(problem, dict.fromkeys(PHASES, 0.0), FREE_NETWORK).work
    return {phase: measured["phases"][phase] / work[phase] for phase in PHASES}


# Among them: a short last block, narrowed steps, and a P that is no power of two.
SMALL_PROBLEMS = [
    Problem(700, 32, 1, 4),
    Problem(700, 32, 3, 1),
    Problem(1100, 512, 2, 2),
    Problem(1000, 48, 4, 2),
]


def counted_volumes(xhpl: Path, problem: Problem) -> dict[str, float]:
    command = [
        *shlex.split(os.environ.get("MPIRUN", "mpirun")), "-np", problem.p * problem.q,
        xhpl.resolve(), "-N", problem.n, "-NB", problem.nb, "-P", problem.p, "-Q", problem.q,
        "--placement", "device", "--gpu-memory", "1G", "--timeout", "60s", "--json", "run.json",
    ]  # fmt: skip
    words = [str(word) for word in command]
    environment = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
        **os.environ,
    }
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"{shlex.join(words)} exited with {done.returncode}\n{done.stderr}")
        traffic = last_test(Path(folder, "run.json"))["traffic"]
    return {kind: traffic[kind]["bytes"] for kind in TOLERANCES}


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in [header, *rows]]
    lines.insert(1, "|---" * len(header) + "|")
    print(f"### {title}\n", *lines, "", sep="\n")


def shape_cells(problem: Problem) -> list[object]:
    return [f"{problem.p}x{problem.q}", problem.n, problem.nb]


def check_volumes(xhpl: Path) -> None:
    rows, wrong = [], []
    for problem in SMALL_PROBLEMS:
        counted, formula = counted_volumes(xhpl, problem), volumes(problem)
        cells = shape_cells(problem)
        for kind, tolerance in TOLERANCES.items():
            error = (formula[kind] - counted[kind]) / max(counted[kind], 1)
            cells.append(f"{counted[kind]:.0f} ({f'{error:+.2%}' if error else 'exact'})")
            if abs(error) > tolerance:
                wrong.append(f"{problem}: the formula for {kind} is off by {error:+.2%}")
        rows.append(cells)
    header = ["Grid", "N", "NB", "Panels", "Rows", "Pivots"]
    print_table("Bytes that xhpl counted, and the formulas' error", header, rows)
    if wrong:
        sys.exit("\n".join(wrong))


def print_fit(measured: Record, costs: dict[str, float]) -> None:
    problem = problem_of(measured)
    seconds = Replay(problem, costs, FREE_NETWORK).seconds
    error = seconds / measured["seconds"] - 1
    print_table(
        "The model on the measured run",
        ["Grid", "N", "NB", "Measured s", "Model s", "Error"],
        [[*shape_cells(problem), f"{measured['seconds']:.3f}", f"{seconds:.3f}", f"{error:+.1%}"]],
    )


def problem_for(gpus: int, side: int, nb: int) -> Problem:
    """On the grid that --auto takes, with `side` squared entries on each GPU."""
    p = max(p for p in range(1, math.isqrt(gpus) + 1) if gpus % p == 0)
    return Problem(max(1, int(side * math.sqrt(gpus)) // nb) * nb, nb, p, gpus // p)


def print_predictions(problems: list[Problem], costs: dict[str, float], network: Network) -> None:
    rows = []
    for problem in problems:
        gpus, seconds = problem.p * problem.q, Replay(problem, costs, network).seconds
        rate = problem.flops / seconds / 1e12
        sent = sum(volumes(problem).values()) / gpus / 1e9
        figures = [f"{seconds:.1f}", f"{rate:.0f}", f"{rate / gpus:.1f}", f"{sent:.0f}"]
        rows.append([gpus, *shape_cells(problem), *figures])
    header = ["GPUs", "Grid", "N", "NB", "Seconds", "TFLOP/s", "Per GPU", "GB sent per GPU"]
    print_table("Predictions, not measurements", header, rows)


def print_sensitivity(problems: list[Problem], costs: dict[str, float], network: Network) -> None:
    def between(**changes: float) -> Network:
        return replace(network, between=replace(network.between, **changes))

    link = network.between
    cases = {
        "As assumed": (costs, network),
        "Messages cost nothing": (costs, FREE_NETWORK),
        "Half the bandwidth between nodes": (costs, between(bandwidth=link.bandwidth / 2)),
        "A quarter of it": (costs, between(bandwidth=link.bandwidth / 4)),
        "Four times the latency between nodes": (costs, between(latency=4 * link.latency)),
        "Panels take twice as long": ({**costs, "panel": 2 * costs["panel"]}, network),
    }
    rows = [
        [name, *(f"{x.flops / Replay(x, *case).seconds / 1e12 / x.p / x.q:.1f}" for x in problems)]
        for name, case in cases.items()
    ]
    header = ["Case", *(f"{x.p * x.q} GPUs" for x in problems)]
    print_table("Predicted TFLOP/s per GPU under other assumptions", header, rows)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("measured", type=Path, help="the JSON lines of a one-GPU run with --force-exchange")
    add("--xhpl", type=Path, default="build/xhpl-fake", help="counts the traffic; or xhpl on a GPU")
    add("--gpus", type=int, nargs="+", default=[8, 64, 1024], help="the sizes to predict")
    add("--side", type=int, default=98304, help="N divided by the square root of the GPUs")
    add("--nb", type=int, default=1024, help="the block size")
    add("--gpus-per-node", type=int, default=8, help="with consecutive ranks")
    add("--node-bandwidth", type=float, default=200, help="GB/s each way, within a node")
    add("--bandwidth", type=float, default=40, help="GB/s each way for each GPU, between nodes")
    add("--node-latency", type=float, default=2, help="us for a host message within a node")
    add("--latency", type=float, default=5, help="us for a host message between nodes")
    add("--launch", type=float, default=150, help="us for a round of NCCL to start beside a DGEMM")
    args = parser.parse_args()
    sizes = [*args.gpus, args.side, args.nb, args.gpus_per_node]
    if min(*sizes, args.node_bandwidth, args.bandwidth) <= 0:
        parser.error("sizes and bandwidths must be positive")
    if min(args.node_latency, args.latency, args.launch) < 0:
        parser.error("times must not be negative")
    return args


def main() -> None:
    args = parse_arguments()
    try:
        measured = last_test(args.measured)
        costs = fit_costs(measured)
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"cannot use {args.measured}: {error!r}")
    network = Network(
        args.gpus_per_node,
        Link(args.node_bandwidth * 1e9, args.node_latency * 1e-6, args.launch * 1e-6),
        Link(args.bandwidth * 1e9, args.latency * 1e-6, args.launch * 1e-6),
    )
    problems = [problem_for(gpus, args.side, args.nb) for gpus in args.gpus]
    check_volumes(args.xhpl)
    print_fit(measured, costs)
    print_predictions(problems, costs, network)
    print_sensitivity(problems, costs, network)


if __name__ == "__main__":
    main()
