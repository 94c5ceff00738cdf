"""The time of a solve over NCCL, from the costs of its phases and of the network."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from traffic import SECTIONS, Problem, Step, ceil_div, fold_shape, matrix_bytes, offer_bytes

MULTIPROCESSORS = 132
# These repeat the program's own constants, from the files named.
SHARES = (8, 16, 32)  # schedule.c
FLOPS, PANEL_FLOPS, BYTES, COLUMN_SECONDS, COLUMN_BYTES = 0.4e12, 0.3e12, 50e9, 20e-6, 100
DEPTH_OVERHEAD = 96  # sizing.c
CHUNK = 32 << 20  # transport.c

PHASES = ("panel", "swap", "trsm", "update", "backsolve")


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
