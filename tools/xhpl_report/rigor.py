"""Whether one run was asked for less than another: by its mode, length, criteria or flags."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from .coverage import SHARES, covered_in, least_share
from .rates import ORDER_TOLERANCE
from .records import Record, items, known, number, to_number
from .runs import Run, Test
from .words import figure_of, stage_name

UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "%": 0.01}
ACCEPT_SECONDS = 600  # xhpl's default
WHOLE_MEMORY = 0.97  # the share that xhpl takes for all of it
# The criteria that a larger value makes stricter, and those that a smaller one does.
FLOORS = ("expect_gpus", "expect_nvlinks", "expect_pcie_lanes", "min_gpu_gflops",
          "min_node_gflops", "min_link_gbs", "min_gflops", "slow_below")  # fmt: skip
CEILINGS = ("max_drift", "max_celsius", "max_corrected_ecc")
# They choose which kernels and links do the work.
PATH_FLAGS = ("--gemm", "--transport")


def value_of(run: Run, *flags: str) -> float:
    """In seconds, for a time. 0 if the flag is not given."""
    given = re.fullmatch(r"(.*?) *([a-z]*|%)", run.option(*flags).lower())
    try:
        return float(given[1]) * UNITS[given[2]] if given else 0
    except (ValueError, KeyError):
        return 0


def duration_of(run: Run) -> float:
    return value_of(run, "--duration") or ACCEPT_SECONDS * run.accepts


def repeats_of(run: Run) -> float:
    return value_of(run, "--repeat", "-it", "--it")


def flag_of(criterion: str) -> str:
    return "--" + criterion.replace("_", "-")


def limit_of(run: Run, criterion: str) -> float:
    """Only a strict run has a `criteria` record."""
    given = value_of(run, flag_of(criterion)) or math.nan
    return next(iter(known([number(run.first("criteria"), criterion), given])), math.nan)


def has_whole_bar(run: Run) -> bool:
    return limit_of(run, "min_gflops") > 0 and not run.option("--each")


def weaker_criteria(first: Run, again: Run) -> Iterator[str]:
    if first.first("criteria") and not again.first("criteria"):
        yield "it was not a strict run"
    is_part = not set(first.layout.hosts) <= set(again.layout.hosts)
    for criterion in FLOORS + CEILINGS:
        if criterion == "min_gflops" and is_part and has_whole_bar(first):
            continue
        before, now, flag = (
            limit_of(first, criterion),
            limit_of(again, criterion),
            flag_of(criterion),
        )
        holds = now >= before if criterion in FLOORS else now <= before
        # A share that is given also applies to links and short times, unlike the default.
        dropped = flag in first.words and flag not in again.words
        if before >= 0 and (dropped or not holds):
            yield f"it was not held to {flag} {before:.12g}"
    threshold = number(first.first("plan"), "threshold")
    if 0 < threshold < number(again.first("plan"), "threshold"):
        yield f"its threshold was over {figure_of(threshold)}"


def planned_orders(plan: Record) -> tuple[float, float]:
    """The largest N, and the order of a rank's part of that matrix."""
    n, p, q = (max(known(map(to_number, items(plan, key))), default=0) for key in "npq")
    return n, n / math.sqrt(max(1, p * q))


def is_smaller(order: float, than: float) -> bool:
    return order < (1 - ORDER_TOLERANCE) * than


def weaker_run(first: Run, again: Run) -> Iterator[str]:
    """Each way in which `again` falls short as a whole, as the end of a sentence."""
    if first.accepts:
        if not again.accepts:
            yield "it was not an acceptance test"
        for name in {**first.stages, **again.stages}:
            if again.stages.get(name, "untested") == "untested":
                yield f"it did not run the stage '{stage_name(name)}'"
    for key, what in SHARES.items():
        before, now = (least_share(covered_in(run), key) for run in (first, again))
        if now < before and (key != "memory_share" or now < WHOLE_MEMORY * before):
            yield f"it tested less of the {what}"
    if first.accepts or not first.tests:  # otherwise each test is compared
        if duration_of(again) < duration_of(first):
            yield f"its --duration was under {figure_of(duration_of(first))} s"
        # Of the two limits, the first to be reached ends a test.
        rounds, retries = (
            repeats_of(r) or (math.inf if duration_of(r) else 1) for r in (first, again)
        )
        if retries < rounds:
            yield "it had fewer rounds"
    yield from weaker_criteria(first, again)
    for flag in PATH_FLAGS:
        if (first.option(flag) or "auto") != (again.option(flag) or "auto"):
            yield f"it had another {flag}"
    if "--no-telemetry" in set(again.words) - set(first.words):
        yield "it had --no-telemetry"
    if "--force-exchange" in set(first.words) - set(again.words):
        yield "it lacked --force-exchange"
    if "--probe" in first.words and not again.counts["probe"]:
        yield "it had no probe"
    if first.counts["compare"] > again.counts["compare"]:
        yield "it lacked --compare"
    orders = [planned_orders(run.first("plan")) for run in (again, first)]
    if all(map(is_smaller, *orders)):
        yield f"its N was under {orders[1][0]:.0f}"


def order_for_each_rank(test: Test) -> float:
    return number(test.settings, "n") / math.sqrt(max(1, test.grid_size))


def ran_as_long(first: Run, test: Test, again: Run, retest: Test) -> bool:
    """As the first was asked to, since a failure may have ended that early."""
    rounds, asked = len(retest.rates), repeats_of(first)
    if not duration_of(first):
        return rounds >= max(asked, len(test.rates))
    cut_short = retest.failed and not again.keeps_going
    timed = (
        retest.stage in ("", "burn_in") and not cut_short and not 0 < repeats_of(again) <= rounds
    )
    return 0 < asked <= rounds or (timed and duration_of(again) >= duration_of(first))


def is_as_hard(first: Run, test: Test, again: Run, retest: Test) -> bool:
    """Whether `retest` loads each of its ranks as much, and checks it as closely."""
    if retest.math != test.math or retest.verified < test.verified:
        return False
    # A stage of several ranks is sized for those that are left, and its length is the run's.
    was_shared = test.grid_size > 1 or (test.stage == "burn_in" and len(first.layout.ranks) > 1)
    if first.accepts and was_shared:
        return True
    if is_smaller(order_for_each_rank(retest), order_for_each_rank(test)):
        return False
    return first.accepts or ran_as_long(first, test, again, retest)
