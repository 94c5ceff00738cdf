"""Measures runs on one GPU, and fits the model's costs to some of them.

A file of measurements is JSON lines. A `test` record lists the costs that are fitted to it under
`fits`, and is held out if there are none. A `cost` record is a figure that was timed directly.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from launching import Record, mps_daemon, records
from replay import Costs, Replay, one_card, section_work
from traffic import Problem, fold_shape

H100 = Path(__file__).with_name("h100-steps.json")

PHASES = ["swap", "trsm", "backsolve"]  # each is fitted to its phase of a run
TOTALS = ["update", "leaf", "relay", "election"]  # each to a whole run's seconds

# N, NB, P, Q, --force-exchange, and what is fitted to it. A small solve shows the cost of a column.
# Without that flag one rank exchanges rows and solves for U on a part of the card, and more slowly.
RUNS = [
    (65536, 2048, 1, 1, False, ["backsolve", "update"]),
    (65536, 2048, 1, 1, True, ["swap", "trsm"]),
    (8192, 512, 1, 1, False, ["leaf"]),
    (8192, 512, 1, 1, True, ["relay"]),
    (16384, 1024, 1, 1, False, []),
    (32768, 1024, 1, 1, False, []),
    (32768, 1024, 1, 1, True, []),
    (8192, 512, 2, 1, False, ["election"]),
    (32768, 1024, 2, 2, False, []),
    (65536, 2048, 2, 1, False, []),
    (65536, 2048, 1, 4, False, []),
    (65536, 2048, 2, 2, False, []),
    (65536, 2048, 2, 4, False, []),
]


def solve(xhpl: Path, *args: object, ranks: int, env: Sequence[str] = ()) -> tuple[Record, Record]:
    """The record `run`, and the fastest `test`."""
    flags = ["--placement", "device", "--timeout", "60s"]
    written = records(xhpl, *args, *flags, ranks=ranks, env=env)
    tests = [record for record in written if record["record"] == "test"]
    return written[0], min(tests, key=lambda test: float(test["seconds"]))


def pivots_by_host(test: Record) -> bool:
    """Then a column is one fold, and a leaf sends nothing more."""
    messages = test["traffic"]["pivots"]["messages"]
    return bool(test["p"] > 1 and messages == test["n"] * fold_shape(test["p"])[1])


def measure_runs(xhpl: Path, shrink: int, mps: dict[str, str]) -> Iterator[Record]:
    """Those of several ranks under MPS, and else those of one."""
    env = [f"{name}={value}" for name, value in mps.items()]
    for n, nb, p, q, forced, fits in RUNS:
        if (p * q > 1) != bool(mps):
            continue
        shape = ["-N", max(1, n // shrink), "-NB", max(1, nb // shrink), "-P", p, "-Q", q]
        flags = ["--repeat", 3 if n <= 32768 else 1, *["--force-exchange"] * forced]
        print("xhpl", *shape, *flags, file=sys.stderr)
        run, test = solve(xhpl, *shape, *flags, ranks=p * q, env=env)
        if len({rank["gpu"]["uuid"] for rank in run["ranks"]}) > 1:
            sys.exit("the ranks must share one GPU: name it in CUDA_VISIBLE_DEVICES")
        if mps and (test["transport"] != "peer" or pivots_by_host(test)):
            sys.exit(f"the {p}x{q} grid did not run side by side over peer links under MPS")
        if "update" in fits:
            yield {key: run[key] for key in ("record", "libraries", "tuning")}
        keys = "record", "n", "nb", "p", "q", "seconds", "phases", "own_gemm"
        gpu = run["ranks"][0]["gpu"]["name"]
        kept = {key: test[key] for key in keys}
        yield {**kept, "force_exchange": forced, "fits": fits, "gpu": gpu}


def measure(xhpl: Path, shrink: int) -> list[Record]:
    """The costs that no solve can tell apart stay as they were timed on the H100."""
    with mps_daemon() as variables:  # first, since these are the likelier to be refused
        together = list(measure_runs(xhpl, shrink, variables))
    written = [*measure_runs(xhpl, shrink, {}), *together]
    fitted = {*PHASES, *TOTALS}
    return written + [r for r in read(H100) if r["record"] == "cost" and not fitted & {*r["fits"]}]


def read(path: Path) -> list[Record]:
    lines = path.read_text().splitlines()
    return [json.loads(line) for line in lines if line.strip()]


@dataclass
class Measurements:
    tuning: dict[str, Any]
    sources: dict[str, Record]  # of each cost
    tests: list[Record]

    @property
    def own_gemm(self) -> bool:
        """Whether a rank with a card to itself uses our own DGEMM."""
        return bool(self.sources["update"].get("own_gemm", {}).get("calls"))

    def problem(self, test: Record) -> Problem:
        paths = {key: test.get(key, False) for key in ("force_exchange", "pivots_by_host")}
        shape = test["n"], test["nb"], test["p"], test["q"]
        return Problem(
            *shape, self.tuning, **paths, own_gemm=self.own_gemm and test["p"] * test["q"] == 1
        )

    def predict(self, test: Record, costs: Costs) -> float:
        return Replay(self.problem(test), costs, one_card(costs)).seconds


def seconds_of(test: Record) -> float:
    return float(test["seconds"])


def load(path: Path, xhpl: Path) -> Measurements:
    """Costs that the file lacks are the H100's. If it has no tuning, the program's counts."""
    written = read(path)
    tunings = [record["tuning"] for record in written if "tuning" in record]
    tests = [record for record in written if record.get("record") == "test"]
    if not tests:
        raise ValueError("it has no `test` record")
    if "fits" not in tests[-1]:  # as xhpl wrote it; before it had a tuning, the host chose pivots
        if tests[-1]["p"] * tests[-1]["q"] != 1:
            raise ValueError("the measurement must be of one GPU, with --force-exchange")
        fits = [*PHASES, "update"] if tunings else PHASES
        marks = {"force_exchange": True, "pivots_by_host": not tunings, "fits": fits}
        written = tests = [{**tests[-1], **marks}]
    sources = {name: r for r in [*read(H100), *written] for name in r.get("fits", [])}
    if not tunings:
        tunings = [records(xhpl, "-N", 1, "--dry-run", "--backend", "cpu")[0]["tuning"]]
    return Measurements(tunings[-1], sources, tests)


def phase_cost(problem: Problem, phase: str, seconds: float) -> float:
    if phase == "backsolve":
        return seconds / problem.n**2
    works = (section_work(problem, step, 0, problem.n + 1 - step.end) for step in problem.steps())
    return seconds / sum(work[phase] for work in works)


def total_cost(measured: Measurements, costs: Costs, name: str) -> float:
    """The value at which the model takes as long as the run did, or 0 if it is slower even then."""
    test = measured.sources[name]
    low, high = 0.0, seconds_of(test) / (test["n"] ** 3 / 2 if name == "update" else test["n"])
    for _ in range(20):
        middle = (low + high) / 2
        slower = measured.predict(test, {**costs, name: middle}) > seconds_of(test)
        low, high = (low, middle) if slower else (middle, high)
    return low


def fit(measured: Measurements) -> Costs:
    costs = dict.fromkeys(measured.sources, 0.0)
    for name, source in measured.sources.items():
        if source["record"] == "cost":
            costs[name] = seconds_of(source)
        elif name in PHASES:
            costs[name] = phase_cost(measured.problem(source), name, source["phases"][name])
    for _ in range(4):  # each depends a little on the others
        for name in TOTALS:
            if measured.sources[name]["record"] == "test":
                costs[name] = total_cost(measured, costs, name)
    return costs
