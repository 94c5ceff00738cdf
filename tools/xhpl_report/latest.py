"""--latest: which findings the later runs have superseded."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from .cards import Cards
from .findings import Finding
from .rates import Rate
from .retests import Retest
from .rigor import has_whole_bar
from .runs import Run
from .tested import Tested
from .untested_links import UntestedLinks
from .words import some_of

# xhpl names only the first node that has one of these.
OF_THE_LAUNCH = ("oversubscribed", "confined", "far_from_gpu", "one_core", "idle_gpus",
                 "shared_gpu", "path_failed")  # fmt: skip
# What a bad part does to a solve that it shares. If none explains one, xhpl adds a `suspect`.
WRONG = ("fault", "wrong_answer", "group_failed", "poor_factors")
SLOW = ("slow", "slow_round", "drift", "baseline")


@dataclass
class Outcome:
    open: Counter[Finding] = field(default_factory=Counter)
    superseded: Counter[Finding] = field(default_factory=Counter)  # each with a note on how
    retests: dict[str, Run] = field(default_factory=dict)  # the last that cleared each node


def is_after(again: Run, first: Run) -> bool:
    """A run that solved nothing has no date, so only the order within its file places it."""
    if first.start > 0 and again.start > 0:
        return again.start > first.start and not again.start < first.end
    return again.path == first.path and again.place[1] > first.place[1]


def is_symptom(finding: Finding, run: Run) -> bool:
    """A failure of several nodes' solve, for which xhpl has blamed the part in another finding."""
    if finding.level != "fail" or finding.drain or finding.suspects or finding.exit_status is None:
        return False
    if (finding.hosts or finding.gpus) and finding.kind != "fault":
        return False
    if not run.keeps_going:  # the other nodes' test ended with it
        return False
    if finding.kind in WRONG:  # nor have they been burnt in if most rounds failed
        return all(2 * len(t.failed) < len(t.rates) for t in run.tests if t.when == finding.when)
    return finding.kind in SLOW and not has_whole_bar(run)


def identity_of(finding: Finding) -> Finding:
    return replace(finding, where="", what="", when="", run="", note="")


class Review:
    """Goes from the newest run to the oldest."""

    def __init__(self, runs: list[Run], rates: list[Rate], cards: Cards) -> None:
        self.cards, self.outcome = cards, Outcome()
        rates_of, readings_of = defaultdict(list), defaultdict(list)
        for rate in rates:
            rates_of[rate.run].append(rate)
        for reading in cards.readings:
            readings_of[reading.run].append(reading)
        self.tested = [Tested(run, rates_of[run], readings_of[run]) for run in runs]
        self.found: dict[str, Counter[Finding]] = defaultdict(Counter)  # by run
        self.still_open: dict[Finding, Run] = {}  # by identity, with the last run that has it
        self.repaired: dict[Run, set[str]] = defaultdict(set)  # nodes with superseded failures

    def shortfall(self, first: Tested, again: Tested, finding: Finding, hosts: list[str]) -> str:
        if not is_after(again.run, first.run):
            return "it is not known to be later; append both to one file, the older first"
        if lacking := [host for host in hosts if host not in again.run.layout.hosts]:
            return f"it left out {some_of(lacking, 3)}"
        later = list(self.found[again.run.name])
        for host in hosts:
            if host in self.repaired[again.run]:  # then the run that cleared it is the one to ask
                return f"{host} did not pass it"
            if why := next(Retest(first, again, finding, host).shortfalls(later), ""):
                return why
        return ""

    def retest(self, first: Tested, finding: Finding, hosts: list[str], since: Run) -> Run | str:
        """The first run from `since` that clears all these nodes, or why the last one does not."""
        note = ""
        for again in self.tested:
            run = again.run
            undated = not (run.start > 0 and first.run.start > 0) and run.path != first.run.path
            if run is first.run or not (undated or run.place >= since.place):
                continue
            if run.tests_hardware and not set(hosts).isdisjoint(run.layout.hosts):
                if not (why := self.shortfall(first, again, finding, hosts)):
                    return run
                note = f"{run.name} does not supersede it: {why}"
        return note

    def needs(self, first: Run, finding: Finding) -> Iterator[tuple[list[str], Run]]:
        """The nodes that one run must clear together, and the first run that can."""
        if not finding.hosts or (finding.kind in OF_THE_LAUNCH and finding.level == "warn"):
            yield list(first.layout.hosts), first
            return
        since = dict.fromkeys(finding.hosts, first)
        # A card that is still in use must itself have passed, wherever it has been put.
        card = self.cards.of.get(finding.gpus[0]) if len(finding.gpus) == 1 else None
        if card and not card.replaced_by and card.fitted.place > first.place:
            since[card.gpu.host] = card.fitted
        yield from (([host], run) for host, run in since.items())

    def judge(self, first: Tested, finding: Finding, count: int) -> Finding | None:
        """Files it as superseded or as open, and returns what is left of it."""
        cleared: dict[str, Run] = {}
        waiting: list[str] = []
        reasons = []
        for hosts, since in self.needs(first.run, finding):
            result = self.retest(first, finding, hosts, since)
            if isinstance(result, Run):
                cleared.update(dict.fromkeys(hosts, result))
            else:
                waiting += hosts
                reasons.append(result)
        for host, run in cleared.items():
            last = self.outcome.retests.get(host, run)
            self.outcome.retests[host] = max(last, run, key=lambda run: run.place)
            if finding.level == "fail":
                self.repaired[first.run].add(host)
        if not reasons:
            self.close(finding, count, f"Re-test passed: {names_of(list(cleared.values()))}")
            return None
        left = narrowed(finding, list(cleared), waiting, next(filter(None, reasons), ""))
        again = self.still_open.setdefault(identity_of(left), first.run)
        if left.hosts and is_after(again, first.run):
            self.close(finding, count, f"Found again in {again.name}")
        else:
            self.outcome.open[left] += count
        return left

    def close(self, finding: Finding, count: int, note: str) -> None:
        self.outcome.superseded[replace(finding, note=note)] += count

    def review(self, first: Tested) -> None:
        run, found = first.run, self.found[first.run.name]
        symptoms = {f: n for f, n in found.items() if is_symptom(f, run) and first.is_whole}
        left = [self.judge(first, f, count) for f, count in found.items() if f not in symptoms]
        unsound = {host for f in left if f for host in f.drain + f.suspects}
        repaired = self.repaired[run] and not unsound
        for finding, count in symptoms.items():
            if repaired:
                self.close(finding, count, "Its cause is superseded")
            else:
                self.judge(first, finding, count)
        everyone = len(run.layout.ranks)
        if repaired and has_whole_bar(run) and all(len(r.ranks) < everyone for r in first.rates):
            what = "it was not held to --min-gflops, since a part had failed"
            untested = Finding("fail", "untested", "the whole machine", what, when=run.name)
            self.judge(first, untested, 1)
        self.review_links(first, unsound)

    def review_links(self, first: Tested, unsound: set[str]) -> None:
        """A node that is cleared of its findings still owes the link tests that they cost it."""
        run, retests = first.run, self.outcome.retests
        cleared = [host for host in run.layout.hosts if host in self.repaired[run] - unsound]
        if not cleared or run.layout.only_host or not (run.accepts or "--probe" in run.words):
            return
        later = {tested.run: tested for tested in self.tested if is_after(tested.run, run)}
        current = {host: later.get(retests.get(host, run), first) for host in run.layout.hosts}
        links = UntestedLinks(first, list(later.values()), current)
        for finding in filter(None, (links.finding(host, unsound) for host in cleared)):
            if self.still_open.setdefault(identity_of(finding), run) is run:
                self.outcome.open[finding] = 1


def narrowed(finding: Finding, cleared: list[str], waiting: list[str], reason: str) -> Finding:
    """Without the nodes that have passed, and with the one that its card has gone to."""
    moved = tuple(host for host in waiting if host not in finding.hosts and finding.hosts)
    notes = [f"Since passed: {some_of(cleared, 4)}"] * bool(cleared)
    notes += (f"The card is now in {host}" for host in moved)
    hosts, drain, suspects = (
        tuple(host for host in some if host not in cleared)
        for some in (finding.hosts, finding.drain, finding.suspects)
    )
    suspects += moved * (finding.level == "fail")
    note = ". ".join(filter(None, [*notes, reason]))
    return replace(finding, hosts=hosts + moved, drain=drain, suspects=suspects, note=note)


def names_of(runs: list[Run]) -> str:
    return some_of(list(dict.fromkeys(run.name for run in runs)), 4)


def supersede(found: Counter[Finding], runs: list[Run], rates: list[Rate], cards: Cards) -> Outcome:
    review = Review(runs, rates, cards)
    for finding, count in found.items():
        (review.found[finding.run] if finding.run else review.outcome.open)[finding] = count
    for tested in reversed(review.tested):
        review.review(tested)
    for (host, address), seen in cards.vacated.items():
        if host != seen.gpu.host:
            what = f"its card was in {seen.gpu.host} in {seen.run.name}, and the slot is untested"
            untested = Finding("warn", "incomplete", f"{host} {address}", what, (host,))
            review.outcome.open[untested] = 1
    return review.outcome
