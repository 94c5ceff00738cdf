"""--latest: the links between nodes that a run left untested. xhpl leaves a bad GPU out of the
link test, and a run may end before that test. A re-test of the node alone makes up for the rest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from .findings import Finding
from .gpus import Slot
from .rigor import weaker_run
from .tested import Tested
from .words import some_of

FEW_RANKS = 16  # as in xhpl: --accept tests every pair of so many


class UntestedLinks:
    """Those of `first`. For each of its nodes, `current` has the run that shows its GPUs now."""

    def __init__(self, first: Tested, later: list[Tested], current: dict[str, Tested]) -> None:
        self.first, self.later, self.current = first, later, current
        ranks = sum(len(tested.slots[host]) for host, tested in current.items())
        self.needs_all_pairs = first.run.accepts and ranks <= FEW_RANKS

    def end_of(self, tested: Tested, slot: Slot) -> Slot:
        """Ranks without GPUs get other numbers in each run, so their node stands for them."""
        now = self.current.get(slot[0], tested)
        return now.slot_since(tested, slot) if now.readings else (slot[0], "")

    def ends(self, host: str) -> set[Slot]:
        now = self.current[host]
        return {self.end_of(now, slot) for slot in now.slots[host]}

    def links_out(self, tested: Tested, host: str) -> Iterator[tuple[Slot, Slot, bool]]:
        """The near end, the far end, and whether it passed."""
        for slot in tested.slots[host]:
            for far, link in tested.links[slot]:
                if far[0] != host:
                    passed = link.get("verdict") == "ok"
                    yield self.end_of(tested, slot), self.end_of(tested, far), passed

    def shortfalls(self, again: Tested, host: str) -> Iterator[str]:
        yield from weaker_run(self.first.run, again.run)
        links = [speed for speed in again.speeds.by_host[host] if speed.source == "link"]
        yield from self.first.speeds.unmet(links, None)

    def passed(self, host: str) -> tuple[dict[Slot, set[Slot]], str]:
        """The far ends for each near one, and a note on the last run that was too weak."""
        passed, note = defaultdict(set), ""
        for tested in self.first, *self.later:
            links = [(near, far) for near, far, ok in self.links_out(tested, host) if ok]
            is_retest = links and tested is not self.first
            if is_retest and (why := next(self.shortfalls(tested, host), "")):
                note = f"{tested.run.name} does not supersede it: {why}"
                continue
            for near, far in links:
                passed[near].add(far)
        return passed, note

    def finding(self, host: str, unsound: set[str]) -> Finding | None:
        """The `unsound` nodes are no partners until they have passed."""
        passed, note = self.passed(host)
        tried = {near for near, _, _ in self.links_out(self.first, host)}
        others = [h for h in self.current if self.needs_all_pairs and h not in unsound | {host}]
        lacking = {
            near: {h for h in others if near not in tried and self.ends(h) - passed[near]}
            for near in self.ends(host)
        }
        untested = sorted(near[1] for near, hosts in lacking.items() if hosts or not passed[near])
        if not untested:
            return None
        partners = ", ".join(h for h in others if any(h in hosts for hosts in lacking.values()))
        gpus = f"the GPU{'s' * (len(untested) > 1)} at {some_of(untested, 8)}"
        what = (
            f"the links from {gpus if untested[0] else 'it'} to {partners or 'other nodes'} have "
            f"yet to pass; repeat the command on {host} together with "
            f"{partners or 'a node that has passed'}"
        )
        when = self.first.run.name
        return Finding("fail", "untested", host, what, (host,), when, suspects=(host,), note=note)
