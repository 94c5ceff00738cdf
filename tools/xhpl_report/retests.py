"""Whether a later run clears a node of a finding, and if not, why."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from .bars import COMPARED, unmeasured
from .cards import configuration_of
from .findings import Finding
from .gpus import Slot
from .rates import Rate
from .records import Record, child, number, text
from .rigor import is_as_hard, is_smaller, weaker_run
from .runs import Test
from .tested import Tested
from .words import math_note, size_of

LINK_KINDS = ("slow_link", "corrupt_link", "path_failed", "transport_failed")
# One of these about a card explains why its node was slow.
SLOWING = (
    "slow",
    "below_spec",
    "drift",
    "straggler",
    "too_hot",
    "hardware_slowdown",
    "narrow_pcie",
)
TRANSPORTS = {"peer": 3, "nccl": 2, "mpi": 1}  # the more direct, the higher
# These say that the solves ran elsewhere than in a GPU's memory, where they were meant to.
MISPLACED = ("no_gpu", "host_placement")


class Retest:
    """`again`, as a test of one node for one finding of `first`."""

    def __init__(self, first: Tested, again: Tested, finding: Finding, host: str) -> None:
        self.first, self.again, self.finding, self.host = first, again, finding, host
        self.is_part = not set(first.run.layout.hosts) <= set(again.run.layout.hosts)
        named = [gpu.slot for gpu in finding.gpus if gpu.host == host]
        self.slots = sorted(named or first.slots[host])  # that the finding is about

    def now_at(self, slot: Slot) -> Slot:
        return self.again.slot_since(self.first, slot)

    @cached_property
    def slots_now(self) -> list[Slot]:
        everything = len(self.slots) == len(self.first.slots[self.host])
        if everything or not self.slots:  # also those whose cards were dead or missing
            return sorted(self.again.slots[self.host])
        return [self.now_at(slot) for slot in self.slots]

    def shortfalls(self, later: list[Finding]) -> Iterator[str]:
        """Each as the end of a sentence. `later` has the findings of `again`."""
        if not self.again.is_whole:
            yield "it is incomplete"
        yield from weaker_run(self.first.run, self.again.run)
        yield from self.missing_gpus()
        yield from (f"it has the finding {f.kind}" for f in later if self.is_contradicted_by(f))
        for slot in self.slots_now:
            yield from self.missing_work(slot)
        if self.lacks_partners():
            yield "it did not test the node together with others"
        if self.finding.kind in LINK_KINDS:
            yield from self.missing_links()
        yield from self.links_put_down_to_it()
        if self.finding.kind == "differs" and self.is_part and self.still_differs():
            yield "the node is not shown to be like the others"
        yield from self.missing_speed()

    def missing_speed(self) -> Iterator[str]:
        source = COMPARED.get(self.finding.kind)
        now = self.again.speeds.of(self.host, self.slots_now)
        yield from self.first.speeds.unmet(now, source)
        if source and self.is_part:
            before = [s for s in self.first.speeds.of(self.host, self.slots) if s.source == source]
            found = (f for f in self.first.run.findings.counts if self.host in f.drain)
            explained = any(
                f.kind == "slow_link" or (f.kind in SLOWING and len(f.gpus) == 1) for f in found
            )
            yield from unmeasured(before, now, needs_node=not explained)

    def is_contradicted_by(self, later: Finding) -> bool:
        if later.level != "fail" and later.kind not in (self.finding.kind, "skipped", "unchecked"):
            return False
        if not later.hosts:
            return True
        named = {gpu.slot for gpu in later.gpus if gpu.host == self.host}
        return self.host in later.hosts and not (named and named.isdisjoint(self.slots_now))

    def missing_gpus(self) -> Iterator[str]:
        before, now = self.first.slots[self.host], self.again.slots[self.host]
        for slot in sorted(before & self.first.readings.keys()):
            if self.now_at(slot) not in now:
                yield f"it left out the GPU at {slot[1]}"
        if self.first.readings or self.finding.kind in ("no_gpu", "device_failed"):
            now = now & self.again.readings.keys()
        used = len(before & self.first.readings.keys())
        if len(now) < len(before) or (self.finding.kind == "idle_gpus" and len(now) <= used):
            yield "it used too few of the node's GPUs or ranks"

    def repeats(self, test: Test, rate: Rate) -> bool:
        if not rate.test or not is_as_hard(self.first.run, test, self.again.run, rate.test):
            return False
        path = ("gpu", "device") if self.finding.kind in MISPLACED else test.path
        shared = test.grid_size > 1 and len(self.first.slots[self.host]) > 1
        return rate.test.path == path and (len(rate.ranks) > 1 or not shared)

    def missing_work(self, slot: Slot) -> Iterator[str]:
        first, again = self.first, self.again
        for test in first.run.tests:
            if not any(self.repeats(test, rate) for rate in again.solves[slot]):
                like = size_of(test.settings) + math_note(test.math)
                yield f"it had no solve as large, as long and as closely checked as that at {like}"
        before, now = first.readings.get(slot), again.readings.get(slot)
        products = child(now.probe, "gemm") if now else {}
        if first.probe_order and (
            not products
            or is_smaller(again.probe_order, first.probe_order)
            or (before and child(before.probe, "gemm").keys() - products.keys())
        ):
            yield "its probe was smaller, or lacked a format"
        if not (first.probe_order or again.solves[slot] or "--probe" in first.run.words):
            yield "it did not solve on every GPU"
        if before and before.sensors and not (now and now.sensors):
            yield "it did not read the GPU's sensors"

    def lacks_partners(self) -> bool:
        """A failure that several nodes shared may lie in the way between them."""
        finding, first, again = self.finding, self.first.run, self.again
        shared = finding.kind == "suspect" or len(set(finding.drain + finding.suspects)) > 1
        if first.layout.only_host or not shared:
            return False
        if first.tests:
            return not any(r.scope == "whole" for s in self.slots_now for r in again.solves[s])
        return not any(end[0] != self.host for s in self.slots_now for end, _ in again.links[s])

    def missing_links(self) -> Iterator[str]:
        """The link that the finding names; or else for each bad one, one that goes as far."""
        links = [(slot, *link) for slot in self.slots for link in self.first.links[slot]]
        ends = {gpu.slot for gpu in self.finding.gpus}
        named = [link for link in links if {link[0], link[1]} == ends]
        bad = [link for link in links if link[2].get("verdict") != "ok"]
        for slot, end, before in named or bad or links:
            passed = [
                e for e, now in self.again.links[self.now_at(slot)] if is_as_good(now, before)
            ]
            within = end[0] == self.host
            if named and self.now_at(end) not in passed:
                yield f"it did not pass the link to {' '.join(end)}"
            if not any((other[0] == self.host) == within for other in passed):
                yield f"it did not pass a link {'within the node' if within else 'to another node'}"
        if not links and self.is_part:
            yield "it did not take all the nodes, and this run does not show which link failed"

    def links_put_down_to_it(self) -> Iterator[str]:
        """A bad card is taken to explain the messages that changed on its links, and may not."""
        for slot in self.slots if self.finding.kind not in LINK_KINDS else []:
            now = self.again.links[self.now_at(slot)]
            passed = {end for end, link in now if link.get("verdict") == "ok"}
            for end, link in self.first.links[slot]:
                if link.get("verdict") == "corrupt" and self.now_at(end) not in passed:
                    yield f"it did not pass the link to {' '.join(end)}, which changed messages"

    def still_differs(self) -> bool:
        """Whether the node is unlike those parts of the first run that were not named for that."""
        first, again = self.first, self.again
        if not (first.run.counts["inventory"] and again.run.counts["inventory"]):
            return True
        odd = [finding for finding in first.run.findings.counts if finding.kind == "differs"]
        gpus = {gpu for finding in odd for gpu in finding.gpus}
        hosts = {host for finding in odd if not finding.gpus for host in finding.hosts}
        usual = {
            configuration_of(r.gpu, r.inventory)
            for r in first.readings.values()
            if r.gpu not in gpus
        }
        sizes = {len(slots) for host, slots in first.slots.items() if host not in hosts}
        now = (again.readings[slot] for slot in self.slots_now if slot in again.readings)
        return len(again.slots[self.host]) not in sizes or any(
            configuration_of(reading.gpu, reading.inventory) not in usual for reading in now
        )


def is_as_good(link: Record, before: Record) -> bool:
    """Another transport may go around the part that was at fault."""
    direct, direct_before = (TRANSPORTS.get(text(one, "transport"), 0) for one in (link, before))
    smaller = is_smaller(number(link, "bytes"), number(before, "bytes"))
    return link.get("verdict") == "ok" and direct >= direct_before and not smaller
