"""What a run did with each rank: its solves, its links and its speeds."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property

from .audit import of_run
from .bars import Speeds
from .cards import Reading
from .gpus import Slot, slot_of
from .rates import Rate
from .records import Record, children, number
from .runs import Run


class Tested:
    def __init__(self, run: Run, rates: list[Rate], readings: list[Reading]) -> None:
        self.run, self.rates = run, rates
        self.readings = {reading.gpu.slot: reading for reading in readings}
        self.by_uuid = {(reading.gpu.host, reading.gpu.uuid): reading for reading in readings}
        self.slots: dict[str, set[Slot]] = defaultdict(set)
        for slot in map(slot_of, run.layout.ranks.values()):
            self.slots[slot[0]].add(slot)

    def slot_since(self, earlier: Tested, slot: Slot) -> Slot:
        """A repair may change the addresses of a node's other cards."""
        before = earlier.readings.get(slot)
        moved = before and self.by_uuid.get((slot[0], before.gpu.uuid))
        return moved.gpu.slot if moved and slot not in self.readings else slot

    @cached_property
    def is_whole(self) -> bool:
        return not of_run(self.run)

    @cached_property
    def solves(self) -> dict[Slot, list[Rate]]:
        """Those that each rank had a part in, and that gave right answers."""
        solves = defaultdict(list)
        for rate in self.rates:
            for slot in map(slot_of, rate.ranks if rate.test else []):
                solves[slot].append(rate)
        return solves

    @cached_property
    def links(self) -> dict[Slot, list[tuple[Slot, Record]]]:
        """From each end: the other, and the result."""
        links = defaultdict(list)
        for record in self.run.records["links"]:
            for pair in children(record, "pairs"):
                one, other = map(slot_of, self.run.layout.ends(pair))
                result = {**pair, "bytes": record.get("bytes")}
                links[one].append((other, result))
                links[other].append((one, result))
        return links

    @cached_property
    def speeds(self) -> Speeds:
        return Speeds(self.run, self.rates)

    @cached_property
    def probe_order(self) -> float:
        return max([0, *(number(probe, "n") for probe in self.run.records["probe"])])
