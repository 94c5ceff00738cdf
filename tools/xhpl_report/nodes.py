"""What is known of each node, over all runs."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from .cards import Card, Cards, Reading
from .findings import Finding, hosts_of
from .rates import Rate, RelativeRate, preferred, relative
from .records import children, known, number
from .runs import Run
from .words import figure_of

LEVELS = ("fail", "warn", "pass")  # the most severe first
COLUMNS = ["GPUs", "Slowest GPU", "Whole node", "Link within", "Link out", "Hottest"]


@dataclass
class Installed:
    """A card in its node."""

    card: Card
    readings: list[Reading]  # in this slot, since the node's last re-test
    speed: RelativeRate | None = None

    @property
    def celsius(self) -> float:
        return max(known(r.figure("highest_celsius") for r in self.readings), default=math.nan)


@dataclass
class Node:
    host: str
    gpus: list[Installed] = field(default_factory=list)
    speed: RelativeRate | None = None
    links: dict[str, float] = field(default_factory=dict)  # the slowest "within" and "out", GB/s
    findings: Counter[Finding] = field(default_factory=Counter)  # the most severe first
    last_run: Run | None = None

    @property
    def level(self) -> str:
        return level_of(self.findings)

    @property
    def gpu_rates(self) -> list[RelativeRate]:
        return [gpu.speed for gpu in self.gpus if gpu.speed]

    def dated(self, speed: RelativeRate) -> str:
        """Nothing, if the rate is from the node's last run."""
        return f" ({speed.rate.run.dated_name})" * (speed.rate.run is not self.last_run)

    @property
    def whole(self) -> str:
        """Its rate, and on how many GPUs, if some were left out."""
        if not self.speed:
            return "–"
        used, gpus = len(self.speed.rate.ranks), len(self.gpus)
        note = f", on {used} of {gpus} GPUs" * (used < gpus)
        note += ", in the burn-in" * (self.speed.rate.stage == "burn_in")
        return f"{self.speed}{note}{self.dated(self.speed)}"

    @property
    def cells(self) -> list[str]:
        """Under COLUMNS."""
        slowest = min(self.gpu_rates, key=lambda speed: speed.rate.gflops, default=None)
        hottest = known(gpu.celsius for gpu in self.gpus)
        links = (self.links.get(reach) for reach in ("within", "out"))
        return [
            str(len(self.gpus)),
            f"{slowest}{self.dated(slowest)}" if slowest else "–",
            self.whole,
            *("–" if link is None else f"{figure_of(link)} GB/s" for link in links),
            f"{figure_of(max(hottest))} °C" if hottest else "–",
        ]


def level_of(findings: Counter[Finding]) -> str:
    """That of the first, or "pass"."""
    return next((finding.level for finding in findings), "pass")


def in_natural_order(host: str) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), host)


def outliers_first(node: Node) -> tuple[int, float, str]:
    shares = known(speed.share for speed in (*node.gpu_rates, node.speed) if speed)
    return LEVELS.index(node.level), round(min([1, *shares]), 2), in_natural_order(node.host)


class Nodes(dict[str, Node]):
    def __init__(self, retests: dict[str, Run]) -> None:
        self.retests = retests

    def __missing__(self, host: str) -> Node:
        return self.setdefault(host, Node(host))

    def is_current(self, run: Run, host: str) -> bool:
        """Figures from before a repair are not the node's."""
        return run.place >= self.retests.get(host, run).place

    def add_run(self, run: Run) -> None:
        for host in (*run.layout.hosts, *hosts_of(children(run.first("inventory"), "ranks"))):
            self[host].last_run = run
        speeds = defaultdict(list)
        for pair in (pair for links in run.records["links"] for pair in children(links, "pairs")):
            hosts = hosts_of(run.layout.ends(pair))
            if (gbs := number(pair, "gigabytes_per_second")) >= 0:
                for host in hosts:
                    speeds[host, "within" if len(hosts) == 1 else "out"].append(gbs)
        for (host, reach), found in speeds.items():
            links = self[host].links
            if reach in links and self.retests.get(host) is not run:
                found.append(links[reach])
            links[reach] = min(found)

    def add_cards(self, cards: Cards) -> None:
        shown = {}
        for card in cards.installed.values():
            host = card.gpu.host
            readings = [
                r for r in card.readings if r.gpu == card.gpu and self.is_current(r.run, host)
            ]
            self[host].gpus.append(gpu := Installed(card, readings or card.readings[-1:]))
            if rate := preferred(r.speed.rate for r in gpu.readings if r.speed):
                shown[rate] = gpu
        for speed in relative(list(shown)):
            shown[speed.rate].speed = speed

    def add_rates(self, rates: list[Rate]) -> None:
        by_host = defaultdict(list)
        for rate in rates:
            if rate.scope == "node" and self.is_current(rate.run, rate.slot[0]):
                by_host[rate.slot[0]].append(rate)
        for speed in relative(list(filter(None, map(preferred, by_host.values())))):
            self[speed.rate.slot[0]].speed = speed


def nodes_of(
    runs: list[Run],
    rates: list[Rate],
    cards: Cards,
    findings: Counter[Finding],
    retests: dict[str, Run],
) -> list[Node]:
    """The outliers first. A node that was only in a dry run is not among them."""
    nodes = Nodes(retests)
    for run in runs:
        if run.tests_hardware:
            nodes.add_run(run)
    nodes.add_cards(cards)
    nodes.add_rates(rates)
    for finding, count in findings.items():
        for host in finding.hosts:
            nodes[host].findings[finding] = count
    return sorted(nodes.values(), key=outliers_first)
