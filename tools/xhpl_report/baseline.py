"""Rates against those of an earlier run of the same tests."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from .findings import Finding, incomplete, under
from .rates import Rate
from .runs import Run
from .words import count_of, one_line, some_of

LARGEST_FALL = 0.03
LARGEST_SHORTFALL = 0.05  # from the median of other parts, which differ more than reruns do


@dataclass
class Pair:
    now: Rate
    before: float  # GFLOP/s
    source: str = ""  # whose rate that is, if not the part's own
    largest_fall: float = LARGEST_FALL

    @property
    def change(self) -> float:
        return self.now.gflops / self.before - 1

    @property
    def has_fallen(self) -> bool:
        """Rounded, so that a fall of just the limit is not over it."""
        return round(self.change + self.largest_fall, 9) < 0

    @property
    def finding(self) -> Finding:
        now = self.now
        rates = under(now.gflops, f"{-self.change:.1%} under the baseline's", self.before)
        what = f"at {now.size}: {rates}" + f", {self.source}" * bool(self.source)
        return Finding(
            "fail", "baseline", now.where, what, now.hosts, now.when, drain=now.hosts,
            gpus=now.gpus if now.hosts else (), run=now.run.name,
        )  # fmt: skip


@dataclass
class Comparison:
    path: str
    pairs: list[Pair]  # the largest fall first
    findings: list[Finding]
    skips_burn_in: bool

    @property
    def fact(self) -> str:
        if not self.pairs:
            return f"No rate could be compared with {self.path}."
        middle = median(pair.change for pair in self.pairs)
        return (
            f"Against {self.path}: {count_of(len(self.pairs), 'rate')} compared, with a median "
            f"change of {middle:+.1%} and the worst of {self.pairs[0].change:+.1%}."
        ) + " The burn-in is not compared, since it took other GPUs there." * self.skips_burn_in


class Baseline:
    def __init__(self, runs: list[Run], rates: list[Rate]) -> None:
        self.path = runs[0].path
        self.hosts = {host for run in runs for host in run.layout.hosts}
        self.accepts = any(run.accepts for run in runs)
        self.by_slot = {(rate.key, rate.slot): rate for rate in rates}
        self.by_card = {(r.key, r.gpu.uuid): r for r in rates if r.gpu and r.gpu.uuid != "?"}
        sound = defaultdict(list)
        for rate in self.by_slot.values():
            if not rate.slow:
                sound[rate.key, rate.model].append(rate.gflops)
        self.medians = {key: median(found) for key, found in sound.items()}

    def earlier(self, now: Rate) -> Rate | None:
        """A card is followed by its UUID to another slot. A new one is held to its slot's rate."""
        before = self.by_slot.get((now.key, now.slot))
        if now.gpu and not (before and before.gpu == now.gpu):
            return self.by_card.get((now.key, now.gpu.uuid), before)
        return before

    def pair(self, now: Rate) -> Pair | None:
        """A part that was too slow or had failed sets no standard for its repair."""
        before, middle = self.earlier(now), self.medians.get((now.key, now.model))
        if middle and (not before or before.slow) and self.hosts.intersection(now.hosts):
            return Pair(now, middle, "the median of its model", LARGEST_SHORTFALL)
        if before and before.gpu and now.gpu and before.gpu.uuid != now.gpu.uuid:
            return Pair(now, before.gflops, f"which {before.gpu.uuid} gave in this slot")
        return Pair(now, before.gflops) if before else None

    def missing(self, rates: list[Rate]) -> Iterator[Finding]:
        """The baseline may cover more nodes and more tests, but not more cards in a node."""
        tested = {(rate.key, rate.hosts) for rate in rates}
        present = {(rate.key, rate.slot) for rate in rates}
        matched = set(map(self.earlier, rates))
        for key, rate in self.by_slot.items():
            gone = key not in present and rate not in matched
            if gone and rate.hosts and (rate.key, rate.hosts) in tested:
                what = f"has a rate at {rate.size} in the baseline, and none now"
                yield Finding("warn", "incomplete", rate.where, what, rate.hosts, gpus=rate.gpus)

    def compare(self, rates: list[Rate]) -> Comparison:
        paired = {now: self.pair(now) for now in rates}
        pairs = sorted(filter(None, paired.values()), key=lambda pair: pair.change)
        found = [pair.finding for pair in pairs if pair.has_fallen]
        found += self.missing(rates)
        unpaired = [now for now, pair in paired.items() if not pair]
        new = [now for now in unpaired if not self.is_other_burn_in(now)]
        if new:
            names = some_of([f"{one_line(rate.where)} at {rate.size}" for rate in new], 3)
            what = f"the baseline lacks the same test for {count_of(len(new), 'rate')}: {names}"
            found.append(incomplete(self.path, what))
        elif not pairs:
            found.append(incomplete(self.path, "there is no rate to compare with the baseline"))
        return Comparison(self.path, pairs, found, len(new) < len(unpaired))

    def is_other_burn_in(self, now: Rate) -> bool:
        """A burn-in takes all sound GPUs at once, so that of one node, or of a machine since
        repaired, has no counterpart in the delivery's."""
        if now.stage != "burn_in" or not self.accepts:
            return False
        earlier = (rate for rate in self.by_slot.values() if rate.stage == "burn_in")
        return not any((r.slot, len(r.ranks)) == (now.slot, len(now.ranks)) for r in earlier)
