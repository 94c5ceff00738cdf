"""xhpl-report follows a node through its repair, and no weaker test clears it."""

import functools
import re

from harness import Case, needs_fake
from machine_case import OF_THE_TEST_MACHINE, accept, links_to
from report_case import (
    JUDGED,
    edited,
    finding,
    in_process,
    lines,
    on_day,
    parsed,
    solve,
    summary,
)

OLD, NEW = (f"GPU-00000000-0000-0000-0000-0000000000{end}" for end in ("10", "99"))


def real(day, *flags, **how):
    """Without what xhpl says of the computer that runs the tests."""
    records = parsed(accept("--no-telemetry", *flags, **how).read("run.json"))
    kept = [r for r in records if r.get("kind") not in OF_THE_TEST_MACHINE]
    return on_day(day, edited(lines(*kept), "summary", records=len(kept) - 1))


@functools.cache
def delivery():
    """Both cards of node1 are slow, which a test of that node alone cannot see."""
    return real(1, faults={2: {"SLOWNESS": 30}, 3: {"SLOWNESS": 30}})


@functools.cache
def retest():
    """Of node1 alone, with a new card in its first slot."""
    return real(2, nodes=(1, 1), seed=2).replace(OLD, NEW)


@functools.cache
def bad_memory():
    """In node1, whose link to node2 also corrupts."""
    faults = {1: {"STUCK_BIT": 8 << 32, "BAD_LINKS": links_to(2)}}
    return real(1, nodes=(0, 1, 2), faults=faults)


@functools.cache
def sound(*nodes):
    return real(1, nodes=nodes)


def together(day, *nodes):
    return on_day(day, sound(*nodes))


def alone():
    return together(2, 1)


def slowed(text):
    return edited(
        text, "screen", groups=lambda old: [{**g, "gflops": g["gflops"] / 1.3} for g in old]
    )


def latest(*contents, args=(), form="text"):
    return in_process(*contents, args=["--latest", *args], form=form)


@needs_fake
class Repair(Case):
    def test_a_retest_of_one_node_closes_its_findings_only_under_the_flag(self):
        replaced = f"Replaced: node1 0000:20:00.0: {OLD}.* by {NEW}.* in Run 2 of 2027-01-02"
        self.exits(
            in_process(delivery(), retest()), 2, "To drain: node1\n", replaced,
            rf"\nSlow: node1 rank 2 \S+ {OLD} (serial 1234 )?\(since replaced\): ",
        )  # fmt: skip
        self.exits(
            latest(delivery(), retest()), 0, "4 GPUs in 2 nodes", replaced,
            "\nSuperseded: Slow: node1 rank 3 .*Re-test passed: Run 2\n",
            "Re-tested alone.*: node1\n",
            r"\nnode1 +Passed +2 .*\((99|100|101)%\)",
        )  # fmt: skip
        self.assertEqual(latest(delivery(), retest(), form="hosts").out, "")

    def test_bad_memory_is_cleared_only_by_a_test_of_as_much(self):
        first = bad_memory()
        self.exits(
            latest(first), 2, "\nFault: node1 rank 1 .* offset=0x100000000 ",
            r"Coverage: at least 99\.2% of the free memory of each GPU; 100% of the multi",
        )  # fmt: skip
        self.exits(latest(first, args=["--card", OLD]), 2, r"Coverage of Run 1: 99\.2% of the free")
        self.exits(latest(first, alone()), 2, "Superseded: Fault: node1")
        cleared = latest(first, alone(), together(3, 0, 1, 2))
        self.exits(cleared, 0, "Superseded: Fault: node1")
        self.assertNotIn("Re-tested alone", cleared.out)
        partial = real(2, "--gpu-memory", "2G", nodes=(1,), faults={0: {"STUCK_BIT": 8 << 32}})
        self.exits(latest(first, partial), 2, "it tested less of the free memory")

    def test_a_burn_in_that_was_left_to_one_gpu_is_repeated_by_both(self):
        first = real(1, nodes=(0, 1), faults={1: {"STUCK_BIT": 8 << 32}})
        self.exits(latest(first, together(2, 0, 1)), 0, "Superseded: Fault: node1")

    def test_a_bad_card_does_not_take_a_corrupting_link_with_it(self):
        faults = {0: {"WRONG_GEMM": 5, "WRONG_ENTRY": 518}, 1: {"BAD_LINKS": 1}}
        first = real(1, nodes=(0, 1, 2), faults=faults)
        self.exits(latest(first, real(2, nodes=(0,))), 2, "did not pass the link to node1 ")
        self.exits(latest(first, together(2, 0, 1)), 0)

    def test_links_that_were_left_out_stay_a_finding_until_each_has_passed(self):
        runs = bad_memory(), alone()
        self.exits(
            latest(*runs), 2, "test again: node1\n",
            "\nFailed: node1: Run 1: the links from the GPU at 0000:20:00.0 to node0, node2 have "
            "yet to pass; repeat the command on node1 together with node0, node2\n",
        )  # fmt: skip
        self.assertEqual(latest(*runs, form="hosts").out, "")
        self.exits(latest(*runs, together(3, 0, 1)), 2, "on node1 together with node2\n")
        self.exits(latest(bad_memory(), together(2, 0, 1, 2)), 0)
        earlier = together(1, 0, 1, 2), on_day(2, bad_memory()), on_day(3, alone())
        self.exits(latest(*earlier), 2, "yet to pass")
        weak = edited(together(3, 0, 1, 2), "criteria", slow_below=0.5)
        self.exits(latest(*runs, weak), 2, "yet to pass.* Run 3 .* not held to --slow-below")
        twice = latest(bad_memory(), on_day(2, bad_memory()), on_day(3, alone()))
        self.assertEqual(twice.out.count("yet to pass"), 1)

    def test_so_do_those_of_a_card_that_was_dead_or_full(self):
        for fault in {"DEVICES": 0}, {"MEMORY": 400_000_000, "TOTAL": 8 << 30}:
            first = real(1, nodes=(0, 1, 2), faults={1: fault})
            self.exits(latest(first, alone()), 2, "Superseded: ", "together with node0, node2\n")
            self.exits(latest(first, alone(), together(3, 0, 1, 2)), 0)

    def test_a_rate_from_before_a_nodes_last_run_has_its_date(self):
        report = latest(delivery(), together(2, 0, 0))
        self.assertRegex(report.out, r"\nnode0 +Passed +2 .* \(Run 1 of 2027-01-01\)")
        self.assertNotRegex(report.out, r"\nnode1 .*Run 1 of")

    def test_later_goes_by_the_date_and_not_by_the_order_of_the_files(self):
        self.exits(latest(retest(), delivery()), 0)
        self.exits(latest(on_day(3, delivery()), retest()), 2, "To drain: node1\n")

    def test_no_weaker_retest_passes(self):
        def command(*words):
            return edited(retest(), "run", command=lambda old: [*old, *words])

        def without(stage):
            return edited(
                retest(), "acceptance", stages=lambda old: [s for s in old if s["name"] != stage]
            )

        strict = edited(delivery(), "criteria", max_celsius=80)
        self.exits(latest(strict, retest()), 2, "not held to --max-celsius 80")
        for weaker, reason in (
            (command("--duration=0.4m"), "its --duration was under 30 s"),
            (command("--repeat", "2"), "it had fewer rounds"),
            (command("--gemm", "cublas"), "it had another --gemm"),
            (edited(retest(), "test", n=40), "it had no solve as large"),
            (edited(retest(), "test", verify_resolution=None), "as closely checked"),
            (edited(retest(), "test", backend="cpu"), "it had no solve"),
            (edited(retest(), "test", n=96), "did not measure the GPU's rate at N=48"),
            (edited(retest(), "probe", n=16), "its probe was smaller"),
            (edited(retest(), "plan", threshold=100), "its threshold was over 16"),
            (edited(retest(), "criteria", slow_below=0.5), "not held to --slow-below 0.95"),
            (edited(retest(), "run", ranks=lambda old: old[:1]), "left out the GPU at 0000:21"),
            (without("mxp"), "did not run the stage 'HPL-MxP on each GPU'"),
            (retest().rsplit("\n", 2)[0] + "\n", "it is incomplete"),
            (slowed(retest()), "the GPU's rate at N=48, NB=6 was .* under this run's bar"),
        ):
            with self.subTest(reason):
                told = f"Run 2 does not supersede it: .*{reason}"
                self.exits(latest(delivery(), weaker), 2, "To drain: node1\n", told)

    def test_the_whole_machines_bar_is_not_waived(self):
        first = edited(delivery(), "criteria", min_gflops=1e-9)
        report = latest(first, retest())
        self.exits(report, 2, "the whole machine: .* not held to --min-gflops")
        self.assertNotIn("To drain", report.out)

    def test_a_node_alone_is_held_to_the_deliverys_sound_cards(self):
        baseline = self.new_folder() / "delivery.json"
        baseline.write_text(delivery())
        args = ["--baseline", str(baseline)]
        self.exits(in_process(retest(), args=args), 0, "5 rates compared")
        self.exits(
            in_process(slowed(retest()), args=args), 2, "To drain: node1\n",
            f"Slower: .*{NEW}.* the median of its model",
        )  # fmt: skip

    def test_the_baseline_allows_three_percent_however_short_the_solves(self):
        baseline = self.new_folder() / "before.json"
        for n, gflops, status in (
            (30000, 48500, 0), (30000, 48400, 2), (30000, 46500, 2), (30000, 42000, 2),
            (60000, 46500, 2),
        ):  # fmt: skip
            before, now = (lines(JUDGED, solve(n=n, gflops=g), summary()) for g in (50000, gflops))
            baseline.write_text(before)
            self.exits(in_process(now, args=["--baseline", str(baseline)]), status)

    def test_a_new_card_does_not_clear_the_old_ones_sheet(self):
        for uuid, status, headline in (
            (OLD, 2, "failed"), (NEW, 0, "passed"), (OLD.replace("10", "11"), 0, "passed"),
        ):  # fmt: skip
            sheet = latest(delivery(), retest(), args=["--card", uuid])
            self.exits(sheet, status, rf"\AThis card {headline}\n")
            self.assertEqual(set(re.findall("GPU-[-0-9]+", sheet.out)), {uuid})


def machine(day, cards, *found, flags=("--repeat", "3"), rounds=3, more=()):
    """A burn-in of one GPU on each node. `cards` maps a host to its card."""
    ranks = [
        {"rank": i, "host": host, "gpu": {"name": "A", "pci": "p", "uuid": uuid}}
        for i, (host, uuid) in enumerate(cards.items())
    ]
    start = f"2027-01-{day:02}T00:00:00Z" if day else None
    size = {"n": round(1000 * len(ranks) ** 0.5), "q": len(ranks), "start": start}
    tests = [solve(**size, round=i + 1) for i in range(rounds)]
    by_host = {rank["host"]: rank for rank in ranks}
    found = [{**by_host.get(f.get("host"), {}), **f} for f in found]
    head = {**JUDGED, "command": ["xhpl", *flags], "ranks": ranks}
    return lines(head, *tests, *more, *found, summary(4 if found else 0))


def failure(kind, host=None, drain=True, suspects=(), **details):
    blame = {"drain": [host] * bool(host and drain), "suspects": list(suspects), "exit_status": 4}
    return finding("fail", kind, kind, **({"host": host} if host else {}), **blame, **details)


BOTH, ECC = {"a": "A", "b": "B"}, failure("uncorrected_ecc", "b")


class Rules(Case):
    def test_a_retest_must_last_as_long_as_the_first_was_asked_to(self):
        first = machine(1, BOTH, ECC, flags=["--duration", "2h"], rounds=1)
        for flags, status in (
            (["--duration", "120m"], 0), (["--duration", "1h"], 2), (["--repeat", "3"], 2),
            (["--duration", "2h", "--repeat", "3"], 2),
        ):  # fmt: skip
            self.exits(latest(first, machine(2, {"b": "B"}, flags=flags)), status)
        self.exits(latest(machine(1, BOTH, ECC), machine(2, {"b": "B"}, rounds=2)), 2)

    def test_a_test_of_another_node_clears_nothing(self):
        self.exits(latest(machine(1, BOTH, ECC), machine(2, {"a": "A"})), 2, "To drain: b\n")

    def test_a_finding_that_recurs_is_listed_once_and_a_weak_pass_does_not_end_the_chain(self):
        runs = [machine(1, BOTH, ECC, rounds=9), machine(2, BOTH, ECC)]
        report = latest(*runs)
        self.exits(report, 2, "Superseded: .*Run 1: .*Found again in Run 2")
        self.assertEqual(report.out.count("\nFailed: "), 1)
        self.exits(latest(*runs, machine(3, BOTH)), 2, "\nFailed: .*Run 1: ")
        self.exits(latest(*runs, machine(3, BOTH, rounds=9)), 0)

    def test_a_run_without_a_date_is_placed_only_within_its_file(self):
        first, again = machine(0, BOTH, ECC), machine(2, BOTH)
        self.exits(latest(first, again), 2, "not known to be later")
        self.exits(latest(again + first), 2)
        self.exits(latest(first + again), 0)

    def test_suspects_are_cleared_one_by_one_and_only_with_partners(self):
        first = machine(1, {**BOTH, "c": "C"}, failure("suspect", suspects="bc"))
        self.exits(latest(first, machine(2, {"b": "B"})), 2, "test again: b, c\n", "with others")
        self.exits(latest(first, machine(2, BOTH)), 2, "test again: c\n", "Since passed: b")
        self.exits(latest(first, machine(2, BOTH), machine(3, {"a": "A", "c": "C"})), 0)

    def test_a_link_is_cleared_only_by_data_over_the_same_path(self):
        def links(verdict, transport="nccl"):
            pair = {"rank": 0, "peer": 1, "verdict": verdict, "transport": transport}
            return [{"record": "links", "bytes": 2**26, "pairs": [pair]}]

        first = machine(1, BOTH, failure("corrupt_link", "b"), more=links("corrupt"))
        self.exits(latest(first, machine(2, {"b": "B"})), 2, "a link to another node")
        self.exits(latest(first, machine(2, BOTH, more=links("ok", "staged"))), 2)
        self.exits(latest(first, machine(2, BOTH, more=links("ok"))), 0)

    def test_among_many_nodes_one_link_out_will_do_if_it_is_as_fast_as_the_others(self):
        def probe(day, hosts, pairs, *found, speed=40):
            passed = {"verdict": "ok", "gigabytes_per_second": speed}
            pairs = [{"rank": rank, "peer": rank + 1, **passed} for rank in pairs]
            more = [{"record": "probe"}, {"record": "links", "bytes": 2**26, "pairs": pairs}]
            return machine(day, {h: h.upper() for h in hosts}, *found, flags=["--probe"], more=more)

        runs = probe(1, "bacdefghijklmnopq", range(1, 16), ECC), probe(2, "b", [])
        self.exits(latest(*runs), 2, "on b together with a node that has passed\n")
        self.exits(latest(*runs, probe(3, "ab", [0], speed=10)), 2, "under this run's bar of 28")
        self.exits(latest(*runs, probe(3, "ab", [0])), 0)

    def test_a_node_that_differs_must_be_shown_to_be_like_the_others(self):
        def run(day, cards, vbios, *found):
            ranks = parsed(machine(day, cards))[0]["ranks"]
            facts = [{**r, "vbios": vbios if r["host"] == "b" else "2"} for r in ranks]
            return machine(day, cards, *found, more=[{"record": "inventory", "ranks": facts}])

        first = run(1, BOTH, "1", failure("differs", "b"))
        self.exits(latest(first, run(2, {"b": "B"}, "1")), 2, "like the others")
        self.exits(latest(first, run(2, {"b": "B"}, "2")), 0)

    def test_a_shared_solves_failure_goes_with_its_cause_if_most_rounds_passed(self):
        found = failure("fault", "b"), failure("wrong_answer", n=1414, nb=64)
        for failed, flags, status in (1, ["--keep-going"], 0), (4, ["--keep-going"], 2), (1, [], 2):
            rounds = [solve(round=4 + i, verdict="failed") for i in range(failed)]
            first = machine(1, BOTH, *found, flags=flags, more=rounds)
            self.exits(latest(first, machine(2, {"b": "B"}, rounds=7)), status)
        command = machine(1, BOTH, ECC, failure("untested"), flags=["--keep-going"])
        self.exits(latest(command, machine(2, {"b": "B"})), 2, "untested. Run 2 .* left out a")

    def test_a_bad_card_that_is_put_back_brings_its_finding_back(self):
        runs = machine(1, BOTH, ECC), machine(2, {"b": "C"})
        self.exits(latest(*runs), 0)
        self.exits(latest(*runs, machine(3, {"b": "B"}, rounds=1)), 2, "To drain: b\n")

    def test_swapping_two_cards_clears_neither_node_until_both_have_passed(self):
        first, swapped = machine(1, BOTH, ECC), machine(2, {"b": "A"})
        self.exits(latest(first, swapped), 3, "a p: its card was in b in Run 2")
        weak, full = (machine(3, {"a": "B"}, rounds=rounds) for rounds in (1, 3))
        self.exits(latest(first, swapped, weak), 2, "test again: a\n", "The card is now in a")
        self.exits(latest(first, swapped, full), 0)
