"""The verdict on all runs together, for any format to show."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from .audit import of_damage, of_run
from .baseline import Baseline, Comparison
from .cards import Blame, Cards
from .coverage import coverage_of, covered_in
from .findings import Finding, incomplete
from .latest import Outcome, supersede
from .nodes import COLUMNS, Node, in_natural_order, level_of, nodes_of
from .provenance import provenance_of
from .rates import rates_of
from .records import child, children, number, text
from .runs import Reader, Run, Test
from .trends import declines
from .words import count_of, figure_of, math_name, size_of, some_of, speed_of, stage_name

HEADLINES = {"pass": "All checks passed", "warn": "Needs a look", "fail": "Not passed"}
SPEED_REFERENCES = {
    "like_gpus": "with others of their model",
    "earlier": "with their own rates before the burn-in",
    "specification": "with their specification",
}
MAX_REPLACEMENTS = 16
NO_NODE = "(no node named)"
CRITERIA: dict[str, Callable[[float], str]] = {
    "expect_gpus": lambda count: f"{figure_of(count)} GPU{'s' * (count != 1)} a node",
    "expect_nvlinks": lambda count: f"{figure_of(count)} NVLinks up on each GPU",
    "expect_pcie_lanes": lambda count: f"{figure_of(count)} PCIe lanes for each GPU",
    "min_gpu_gflops": lambda rate: f"each GPU at least {speed_of(rate)}",
    "min_node_gflops": lambda rate: f"each node at least {speed_of(rate)}",
    "min_link_gbs": lambda speed: f"each link at least {figure_of(speed)} GB/s",
    "min_gflops": lambda rate: f"the whole at least {speed_of(rate)}",
    "slow_below": lambda share: f"each part at least {100 * share:.4g}% of its model's median",
    "max_drift": lambda share: f"no round over {100 * share:.4g}% under the first ones",
    "max_celsius": lambda limit: f"at most {figure_of(limit)} °C",
    "max_corrected_ecc": lambda count: f"at most {figure_of(count)} corrected ECC errors",
}


@dataclass
class Summary:
    runs: list[Run]  # the oldest first
    findings: Counter[Finding]  # how often each occurs, the most severe first
    nodes: list[Node]  # the outliers first
    comparison: Comparison | None
    cards: Cards
    history: Counter[Finding]  # every finding of every run, superseded or not
    latest: Outcome
    title: str  # if one was given

    @property
    def level(self) -> str:
        return level_of(self.findings)

    @property
    def headline(self) -> str:
        return HEADLINES[self.level]

    @cached_property
    def without_node(self) -> Counter[Finding]:
        """The findings that name no node."""
        return Counter({found: n for found, n in self.findings.items() if not found.hosts})

    @cached_property
    def to_drain(self) -> list[str]:
        return sorted({h for found in self.findings for h in found.drain}, key=in_natural_order)

    @cached_property
    def suspects(self) -> list[str]:
        """Neither passed nor drained."""
        hosts = {host for found in self.findings for host in found.suspects}
        return sorted(hosts.difference(self.to_drain), key=in_natural_order)

    @cached_property
    def blame_in(self) -> dict[Run, Blame]:
        """By each run's own findings, whatever came after."""
        found = defaultdict(list)
        for finding in self.history:
            found[finding.run].append(finding)
        return {run: Blame(found[run.name]) for run in self.runs}

    @property
    def lost_a_rank(self) -> bool:
        return any(found.kind == "rank_lost" for found in self.findings)

    @property
    def best(self) -> list[Test]:
        """The fastest test in each arithmetic, native first."""
        tests = sorted((t for run in self.runs for t in run.tests), key=lambda test: test.fastest)
        fastest = {test.math: test for test in tests if test.best > 0}
        return sorted(fastest.values(), key=lambda test: (test.math != "native", test.math))

    @property
    def facts(self) -> list[str]:
        """Sentences."""
        facts = []
        if gpus := sum(len(node.gpus) for node in self.nodes):
            facts.append(f"{count_of(gpus, 'GPU')} in {count_of(len(self.nodes), 'node')}.")
        elif self.nodes and not self.lost_a_rank:
            facts.append(f"{count_of(len(self.nodes), 'node')}, with no GPU in use.")
        solves = sum(run.counts["test"] for run in self.runs)
        passed = sum(run.verdicts["passed"] for run in self.runs)
        # Under --each, one record stands for a round of solves on every GPU or node.
        in_groups = any(test.groups[1:] for run in self.runs for test in run.tests)
        noun = "test rounds" if in_groups else "solves"
        facts.append(
            f"{passed} of {solves} {noun} passed the accuracy check." if solves else "No solves."
        )
        if self.lost_a_rank:
            facts.append("A lost rank ended a run early.")
        for test in self.best:
            size = size_of(test.settings)
            rate, kind = speed_of(test.fastest), math_name(test.math)
            facts.append(f"Best: {rate} at {size} ({kind}){solvers_of(test, gpus)}.")
        if self.latest.superseded:
            facts.append(
                f"Later runs supersede {count_of(len(self.latest.superseded), 'finding')}."
            )
        return facts + ([self.comparison.fact] if self.comparison else [])

    @property
    def terms(self) -> list[tuple[str, str]]:
        """The criteria, the stages of the last acceptance tests and repairs, under titles."""
        held_to: dict[str, list[Run]] = {}
        for run in self.runs:
            if criteria := "; ".join(criteria_of(run)):
                held_to.setdefault(criteria, []).append(run)
        terms = []
        for criteria, runs in held_to.items():
            which = f" of {runs[0].name}" + f" and {len(runs) - 1} more" * (len(runs) > 1)
            terms.append(("Criteria" + which * (len(held_to) > 1), criteria))
        for run in [run for run in self.runs if run.first("acceptance")][-3:]:
            hosts = f" ({some_of(run.layout.hosts, 2)})" * bool(run.layout.hosts)
            title = "Stages" + f" of {run.name}{hosts}" * (len(self.runs) > 1)
            terms.append((title, "; ".join(stages_of(run))))
            if coverage := coverage_of(covered_in(run)):
                terms.append((title.replace("Stages", "Coverage", 1), coverage))
            if speed := speed_verdict(run):
                terms.append((title.replace("Stages", "Speed", 1), speed))
        replaced = self.cards.replacements
        terms += (("Replaced", words) for words in replaced[-MAX_REPLACEMENTS:])
        if earlier := len(replaced[:-MAX_REPLACEMENTS]):
            terms.append(("Replaced before those", count_of(earlier, "card")))
        linked = [run for run in self.runs if run.counts["links"] and not run.layout.only_host]
        alone = [
            host
            for host, retest in self.latest.retests.items()
            if retest.layout.only_host
            and not any(run.place > retest.place and host in run.layout.hosts for run in linked)
        ]
        if alone and len(self.nodes) > 1:
            hosts = some_of(sorted(alone, key=in_natural_order), 12)
            terms.append(("Re-tested alone, without the links to other nodes", hosts))
        return terms

    @property
    def provenance(self) -> list[tuple[str, str]]:
        return provenance_of(self.runs)

    def node_table(self) -> tuple[list[str], list[tuple[str, list[str], Counter[Finding]]]]:
        """The heads, and each row's level, cells and findings. Empty columns are left out."""
        # While a failure or a gap may be any node's, none can be said to have passed.
        unsure = any(found.leaves_doubt for found in self.without_node)
        unsettled = {found.run for found in self.findings}
        unsure |= any(
            "untested" in run.stages.values() for run in self.runs if run.name in unsettled
        )
        sound = "No finding" if unsure or self.lost_a_rank else "Passed"
        parts = [(node.host, node.cells, node.findings) for node in self.nodes]
        if self.without_node:
            place = sum(node.level in ("fail", level_of(self.without_node)) for node in self.nodes)
            parts.insert(min(place, 3), (NO_NODE, ["–"] * len(COLUMNS), self.without_node))
        used = [i for i in range(len(COLUMNS)) if any(part[1][i] != "–" for part in parts)]
        rows, suspects = [], set(self.suspects)
        for host, cells, found in parts:
            label = "Suspect" if host in suspects else next((f.label for f in found), sound)
            rows.append((level_of(found), [host, label, *(cells[i] for i in used)], found))
        return ["Node", "Verdict", *(COLUMNS[i] for i in used)], rows


def criteria_of(run: Run) -> Iterator[str]:
    if run.tests and (threshold := number(run.first("plan"), "threshold")) > 0:
        yield f"scaled residual under {figure_of(threshold)}"
    for key, words in CRITERIA.items():
        if (value := number(run.first("criteria"), key)) >= 0:
            yield words(value)
    if child(run.first("acceptance"), "speed").get("judged") is False:
        yield "speed only as far as it was judged"


def solvers_of(test: Test, gpus: int) -> str:
    """Nothing, if the whole machine solved together."""
    used = test.grid_size
    if test.groups[1:]:
        return f", on the fastest {'GPU' if used == 1 and gpus else 'group'} of {len(test.groups)}"
    return f", on {used:.0f} of {gpus} GPUs" if used < gpus else ""


def stages_of(run: Run) -> Iterator[str]:
    everyone = len(run.layout.ranks)
    for stage in children(run.first("acceptance"), "stages"):
        verdict, seconds = text(stage, "verdict").replace("_", " "), number(stage, "seconds")
        ranks = number(stage, "ranks")
        part = f" on {ranks:.0f} of {everyone} ranks" * (0 < ranks < everyone)
        time = f" ({seconds:.0f} s)" * (seconds >= 1)
        name = stage_name(text(stage, "name"))
        if verdict == "failed" and "each" in name:  # which must not read as if all had
            name = f"the test of {name}"
        yield f"{name} {verdict}{part}{time}"


def speed_verdict(run: Run) -> str:
    if not (speed := child(run.first("acceptance"), "speed")):
        return ""
    held = [
        f"{number(speed, k):.0f} {w}" for k, w in SPEED_REFERENCES.items() if number(speed, k) > 0
    ]
    lead = "judged" if speed.get("judged") else f"not judged in full, since {text(speed, 'reason')}"
    return lead + f". GPUs compared: {', '.join(held)}" * bool(held)


def listed_by_blame(found: Counter[Finding]) -> Counter[Finding]:
    """A failure is not held against a node that nothing blames, as for a mistake in the command."""
    blamed = {host for finding in found for host in finding.drain + finding.suspects}
    listed: Counter[Finding] = Counter()
    for finding, count in sorted(found.items(), key=lambda item: item[0].severity):
        excuses = finding.level == "fail" and finding.exit_status is not None
        hosts = tuple(host for host in finding.hosts if host in blamed or not excuses)
        listed[replace(finding, hosts=hosts)] += count
    return listed


def summarize(read: Reader, baseline: Reader | None, latest: bool, title: str) -> Summary:
    runs, rates = read.runs, rates_of(read.runs)
    cards = Cards(runs, rates)
    found = Counter(map(of_damage, read.damaged))
    for run in runs:
        found.update(run.findings.counts)
        found.update(of_run(run))
    if not any(run.counts["test"] or run.counts["probe"] for run in runs):
        only = "; an estimate is not a result" * any(run.counts["estimate"] for run in runs)
        found[incomplete("every run", f"nothing was solved or probed{only}")] = 1
    comparison = None
    if baseline:
        comparison = Baseline(baseline.runs, rates_of(baseline.runs)).compare(rates)
        found.update(comparison.findings)
        cards.learn_serials(baseline.runs)
    history = listed_by_blame(Counter({cards.with_serials(f): n for f, n in found.items()}))
    outcome = supersede(history, runs, rates, cards) if latest else Outcome(history.copy())
    for finding in map(cards.with_serials, declines(cards.all)):
        history[finding] = 1
        if latest and cards.of[finding.gpus[0]].replaced_by:
            outcome.superseded[replace(finding, note="The card has left the machine")] = 1
        else:
            outcome.open[finding] = 1
    findings = Counter(dict(sorted(outcome.open.items(), key=lambda item: item[0].severity)))
    nodes = nodes_of(runs, rates, cards, findings, outcome.retests)
    return Summary(runs, findings, nodes, comparison, cards, history, outcome, title)
