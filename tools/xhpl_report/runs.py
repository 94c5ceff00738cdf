"""Folds records into runs as they are read. Of each round only its rate is kept."""

from __future__ import annotations

import math
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import median

from .findings import Layout, Tally, of_record
from .records import (
    Damage,
    InputError,
    Record,
    children,
    items,
    known,
    math_of,
    number,
    rate_of,
    read_records,
    text,
    time_of,
    to_text,
)
from .released import derived_findings, with_nodes
from .sensors import Sensors
from .words import date_of, math_note, size_of, stage_name

MAX_CHARTS = 8  # of one kind
KEPT_WHOLE = ("run", "plan", "criteria", "inventory", "probe", "links", "estimate", "coverage",
              "acceptance", "summary")  # fmt: skip
SETTINGS = ("n", "nb", "p", "q", "variant", "backend", "placement", "math", "matrix",
            "mantissa_bits")  # fmt: skip


@dataclass
class Test:
    """The rounds of one test, and the `screen`, `rounds` or `compare` records that followed."""

    when: str
    stage: str
    settings: Record
    rates: array[float] = field(default_factory=lambda: array("d"))  # NaN unless it passed
    failed: array[int] = field(default_factory=lambda: array("L"))  # rounds, from 1
    checked: bool = True  # against a threshold
    verified: bool = False  # by checksums, which take time
    best: float = 0
    after: dict[str, Record] = field(default_factory=dict)

    def add(self, record: Record) -> None:
        self.rates.append(rate := rate_of(record))
        self.best = max(self.best, rate)
        if record.get("verdict") == "failed":
            self.failed.append(len(self.rates))
        self.checked &= record.get("verdict") != "unchecked"
        self.verified |= record.get("verify_resolution") is not None

    @property
    def median(self) -> float:
        return median(known(self.rates) or [math.nan])

    @property
    def math(self) -> str:
        return math_of(self.settings)

    @property
    def path(self) -> tuple[str, str]:
        """What solved, and where the matrix lay."""
        return text(self.settings, "backend"), text(self.settings, "placement")

    @property
    def grid_size(self) -> float:
        return number(self.settings, "p") * number(self.settings, "q")

    @property
    def groups(self) -> list[Record]:
        return children(self.after.get("screen", {}), "groups")

    @property
    def fastest(self) -> float:
        """Under --each, `best` is the rate of the slowest GPU or node."""
        rated = (g for g in self.groups if g.get("verdict") in ("ok", "slow") and self.checked)
        return max([self.best, *known(number(group, "gflops") for group in rated)])

    @property
    def title(self) -> str:
        return f"{self.when}: {size_of(self.settings)}{math_note(self.math)}"


class Run:
    """One launch of xhpl."""

    def __init__(self, name: str, path: str) -> None:
        self.name, self.path, self.stage = name, path, ""
        self.records: dict[str, list[Record]] = defaultdict(list)  # those of KEPT_WHOLE
        self.counts: Counter[str] = Counter()  # of all records, by kind
        self.verdicts: Counter[str] = Counter()  # of solves
        self.layout = Layout()
        self.tests: list[Test] = []
        self.findings = Tally()
        self.sensors: dict[tuple[str, str], Sensors] = {}  # by host and rank
        self.start = self.end = math.nan  # of the solves
        self.place = (-math.inf, 0)  # among all runs: a time, and the order of reading

    def first(self, kind: str) -> Record:
        return next(iter(self.records[kind]), {})

    @property
    def writes_findings(self) -> bool:
        return self.first("run").get("writes_findings") is True

    @property
    def words(self) -> list[str]:
        """Of the command line, with `--flag=value` as two."""
        words = map(to_text, items(self.first("run"), "command"))
        return [part for word in words for part in word.split("=", 1)]

    @property
    def command(self) -> str:
        return " ".join(map(to_text, items(self.first("run"), "command")))

    def option(self, *flags: str) -> str:
        """The value of a flag that has these names, or nothing."""
        words = self.words
        return next((value for flag, value in zip(words[-2::-1], words[::-1]) if flag in flags), "")

    @property
    def tests_hardware(self) -> bool:
        """Unlike a dry run or an estimate."""
        return bool(self.tests) or any(self.counts[k] for k in ("probe", "inventory", "links"))

    @property
    def accepts(self) -> bool:
        return self.first("criteria").get("accept") is True or bool(self.stage)

    @property
    def keeps_going(self) -> bool:
        """After a wrong answer."""
        return self.accepts or "--keep-going" in self.words

    @property
    def stages(self) -> dict[str, str]:
        """The verdict on each, if an acceptance test came to its end."""
        stages = children(self.first("acceptance"), "stages")
        return {text(stage, "name"): text(stage, "verdict") for stage in stages}

    @property
    def dated_name(self) -> str:
        return self.name + f" of {date_of(self.start, '%Y-%m-%d')}" * (self.start > 0)

    @property
    def when(self) -> str:
        return self.name + f", {stage_name(self.stage)}" * bool(self.stage)

    def add(self, kind: str, record: Record) -> None:
        self.counts[kind] += 1
        if kind in KEPT_WHOLE:
            self.records[kind].append(record)
        if kind == "run":
            self.layout = Layout({text(r, "rank"): r for r in children(record, "ranks")})
        elif kind == "stage":
            self.stage = text(record, "name")
        elif kind == "test":
            self.add_round(record)
        elif kind in ("screen", "rounds", "compare"):
            self.add_closing(kind, record)
        found = [record] if kind == "finding" else []
        if not self.writes_findings:
            found += derived_findings(kind, record)
        for finding in found:
            self.findings.add(
                of_record(
                    with_nodes(finding, self.layout), self.layout, self.path, self.when, self.name
                )
            )
            sensors = self.sensors.get((text(finding, "host"), text(finding, "rank")))
            if sensors and not items(finding, "ranks")[1:]:
                sensors.warned = True

    def begin_test(self, record: Record) -> None:
        self.tests.append(Test(self.when, self.stage, {k: record.get(k) for k in SETTINGS}))
        for sensors in self.sensors.values():
            sensors.end_test({})

    def sensors_of(self, gpu: Record, watched: int) -> Sensors:
        key = text(gpu, "host"), text(gpu, "rank")
        if key not in self.sensors:
            self.sensors[key] = Sensors(gpu, max(watched, len(self.layout.ranks)))
        return self.sensors[key]

    def add_round(self, record: Record) -> None:
        if not self.tests or not number(record, "round") > 1:
            self.begin_test(record)
        self.tests[-1].add(record)
        self.verdicts[text(record, "verdict")] += 1
        start = time_of(record, "start")
        self.start = start if math.isnan(self.start) else self.start
        self.end = max(known([self.end, time_of(record, "end")]), default=math.nan)
        gpus, offset = children(record, "gpus"), max(0, start - self.start)
        # The HPL-MxP of an acceptance test would swamp the efficiency of its other solves.
        counts = rate_of(record) > 0 and self.stage != "mxp"
        for gpu in gpus:
            self.sensors_of(gpu, len(gpus)).add_solve(gpu, offset, counts)

    def add_closing(self, kind: str, record: Record) -> None:
        if not self.tests or self.tests[-1].stage != self.stage or kind in self.tests[-1].after:
            self.begin_test(record)
        gpus = children(record, "gpus")
        for gpu in gpus:
            self.sensors_of(gpu, len(gpus)).end_test(gpu)
        self.tests[-1].after[kind] = {k: v for k, v in record.items() if k != "gpus"}


class Reader:
    """The runs of some files, the oldest first. One without a date follows the one read before."""

    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.damaged: list[Damage] = []
        self.drawn: list[Run] = []  # those that keep their traces
        self.last_start = -math.inf

    def read(self, path: str) -> None:
        run, damage = None, Damage(to_text(path))
        for kind, record in read_records(path, damage):
            if run is not None and (kind == "run" or run.counts["summary"]):
                self.add(run)
                run = None
            run = run or Run(f"Run {len(self.runs) + 1}", damage.path)
            run.add(kind, record)
        if run is None:
            problem = "holds no records; expected the output of xhpl --json FILE"
            raise InputError(f"{damage.path}: {problem}")
        self.add(run)
        self.runs.sort(key=lambda run: run.place)
        if damage.count:
            self.damaged.append(damage)

    def add(self, run: Run) -> None:
        self.last_start = known([run.start, self.last_start])[0]
        run.place = self.last_start, len(self.runs)
        self.runs.append(run)
        if run.sensors:
            self.drawn = sorted([*self.drawn, run], key=lambda run: run.place)
        if len(self.drawn) > MAX_CHARTS:
            for sensors in self.drawn.pop(0).sensors.values():
                sensors.traces.clear()
