"""xhpl-report on single cards and over many days, the page to sign, and runs side by side."""

import csv
import io
import random
import re
import unittest
from datetime import date, timedelta

from harness import DATA, Case, needs_fake
from machine_case import machine
from report_case import (
    JUDGED,
    PYTHON,
    Cluster,
    Report,
    edited,
    in_process,
    lines,
    solve,
    summary,
)

FAULTY = "".join(
    Cluster(8, per_node=2, faults=True).lines(2)
)  # GPU 2 is hot; 6 is slow; 6 to 7 too


def night(day, rates, cards=None):
    """A solve on each GPU, of nodes of eight."""
    ranks = [
        {"rank": i, "host": f"n{i // 8}", "gpu": {"name": "A", "pci": f"p{i % 8}", "uuid": uuid}}
        for i, uuid in enumerate(cards or [f"GPU-{i}" for i in range(len(rates))])
    ]
    sensors = [{**rank, "highest_celsius": 60, "new_corrected_ecc": 0} for rank in ranks]
    groups = [{"ranks": [i], "gflops": rate, "verdict": "ok"} for i, rate in enumerate(rates)]
    start = f"{date(2027, 1, 1) + timedelta(day)}T02:00:00Z"
    return lines(
        {**JUDGED, "version": "9.9", "command": ["xhpl", "--each", "rank"], "ranks": ranks},
        {"record": "inventory", "ranks": [{**r, "serial": f"S{r['rank']}"} for r in ranks]},
        solve(n=90000 + 1024 * (day % 2), start=start, gpus=sensors),
        {"record": "screen", "groups": groups},
        summary(),
    )


def nights(count, gpus, pace, noise=0.005, seed=1):
    """`pace(day)` is the share of its first rate that GPU 3 has left. Each card has a rate of its
    own, and the room's temperature moves all alike."""
    rng = random.Random(seed)
    own = [rng.gauss(50000, 600) for _ in range(gpus)]
    for day in range(count):
        room = rng.gauss(1, noise / 2)
        rates = [rate * room * rng.gauss(1, noise) for rate in own]
        rates[3] *= pace(day)
        yield night(day, rates)


def fading(day):
    return 0.99**day


class Trends(Case):
    def slowing(self, runs, args=()):
        report = in_process("".join(runs), args=args)
        found = re.findall(r"^Slowing: \S+ \S+ (\S+) serial S\d+", report.out, re.M)
        self.exits(report, 3 if found else 0)
        return found

    def test_a_card_that_loses_one_percent_a_night_is_found(self):
        for seed in range(5):
            self.assertEqual(self.slowing(nights(10, 8, fading, seed=seed)), ["GPU-3"])
        report = in_process(*reversed(list(nights(30, 8, fading, noise=0.015))))
        self.exits(report, 3, r"fallen by 2\d.\d% in 29 days since 2027-01-01, from .* to ")

    def test_sound_cards_with_ordinary_noise_are_not(self):
        for count, noise in (7, 0.01), (14, 0.02), (30, 0.01):
            self.assertEqual(self.slowing(nights(count, 256, lambda day: 1, noise)), [])

    def test_a_fall_is_found_after_steady_months_and_not_after_a_recovery(self):
        for pace, found in (
            (lambda day: fading(max(0, day - 90)), ["GPU-3"]),
            (lambda day: fading(day % 97), []),
            (lambda day: 0.8 if day == 99 else 1, []),
        ):
            self.assertEqual(self.slowing(nights(100, 4, pace)), found)

    def test_a_slower_replacement_is_no_fall_and_ends_the_old_cards_under_latest(self):
        runs = [*nights(10, 4, fading)]
        runs += (
            night(day, [50000] * 3 + [44000], "GPU-0 GPU-1 GPU-2 GPU-9".split()) for day in (10, 11)
        )
        self.assertEqual(self.slowing(runs), ["GPU-3"])
        self.assertEqual(self.slowing(runs, ["--latest"]), [])


def rows_of(*contents, args=()):
    return list(csv.DictReader(io.StringIO(in_process(*contents, form="csv", args=args).out)))


class Csv(Case):
    def test_a_row_for_each_gpu_in_each_run(self):
        rows = rows_of(FAULTY, (DATA / "h200-accept.json").read_text())
        verdicts = ["passed"] * 9
        verdicts[2], verdicts[6], verdicts[7] = "failed", "failed", "suspect"
        self.assertEqual([row["verdict"] for row in rows], verdicts)
        self.assertEqual((rows[2]["findings"], rows[2]["highest_celsius"]), ("too_hot", "91"))
        expected = {
            "time": "2026-12-30T04:42:37Z", "host": "vm", "serial": "0000000000001", "n": "61952",
            "uuid": "GPU-00000000-0000-0000-0000-000000000001", "gflops": "53099.5",
            "mxp_gflops": "496322", "dgemm_gflops": "55459.67", "grid_gflops_per_gpu": "",
            "pcie_replays": "2", "nvlink_errors": "",
        }  # fmt: skip
        self.assertEqual({key: rows[8][key] for key in expected}, expected)

    def test_a_gpu_of_an_unfinished_run_has_not_passed(self):
        (row,) = rows_of(night(0, [100]).rsplit("\n", 2)[0])
        self.assertEqual(row["verdict"], "inconclusive")

    def test_text_stays_text(self):
        names = ["=1+1", "+1", "-1", "@A1", " =1", "\t=1", "a;=1", 'a,"b"']
        found = [row["uuid"] for row in rows_of(night(0, [100] * 8, names))]
        safe = ["'=1+1", "'+1", "'-1", "'@A1", "' =1", "\ufffd=1", "a;'=1", 'a,"b"']
        self.assertEqual(found, safe)


class Sheets(Case):
    def sheet(self, name, text=FAULTY, form="text"):
        return in_process(text, args=["--card", name], form=form)

    def test_findings_give_the_serial_numbers_of_their_cards(self):
        self.exits(
            in_process(FAULTY), 2, r"GPU-\S+2 serial 0+2: Run 1",
            r"n4 rank 7 \S+ serials 0+6, 0+7: "
        )  # fmt: skip

    def test_a_card_is_found_by_uuid_or_serial_and_has_its_own_verdict(self):
        uuid = "GPU-00000000-0000-0000-0000-000000000006"
        for name in (uuid, uuid.lower(), "0000000000006", "6"):
            self.exits(
                self.sheet(name), 2, r"\AThis card failed\n", "Serial number: 0000000000006\n",
                r"Slow: this card \(slow\): .* under the bar", r"\(80%\)",
            )  # fmt: skip
        self.exits(self.sheet("7"), 2, r"\AThis card is a suspect\n", "this card and 1 more")
        self.exits(self.sheet("3"), 0, r"\AThis card passed\n")
        self.assertEqual([row["uuid"] for row in rows_of(FAULTY, args=["--card", "6"])], [uuid])

    def test_a_card_that_cannot_be_told_is_an_error(self):
        twins = FAULTY.replace('"0000000000001"', '"0000000000006"')
        self.exits(self.sheet("99"), 1, "--card 99: no GPU in these files has that UUID or serial")
        self.exits(self.sheet(""), 1, "no GPU in these files")
        self.exits(self.sheet("6", twins), 1, "2 GPUs match; give a UUID: GPU-")
        self.exits(self.sheet("6", (DATA / "h100.json").read_text()), 1, "only --accept and")
        self.exits(self.sheet("6", form="hosts"), 1, "--card has no --format hosts")


def on(backend, *rates, **settings):
    tests = (solve(n=n, gflops=rate, backend=backend, **settings) for n, rate in rates)
    return lines(JUDGED, *tests, summary())


class SideBySide(Case):
    def test_separate_runs_give_the_speedup_at_each_common_order_or_else_of_the_best(self):
        gpu = on("gpu", (1000, 500), (2000, 3000), (4000, 9000))
        report = in_process(gpu, on("cpu", (1000, 100), (2000, 150)))
        self.assertEqual(
            re.findall(r"(\S+×.*)\n", report.out.split("Speed-up")[1].replace("1×1", "")),
            ["5×", "20×"],
        )
        self.exits(
            in_process(on("cpu", (3000, 200)), gpu), 0, "N=4000.*N=3000.* 45×, at different N"
        )
        for other in on("cpu", (1000, 100), verdict="failed"), on("cpu", (1000, 9), math="mixed"):
            self.assertNotIn("Speed-up", in_process(gpu, other).out)

    @needs_fake
    def test_a_tuning_run_is_ranked_as_in_its_log(self):
        run = machine(
            "-N", 256, "-NB", "16,32,64", "--tune", "1h", "--placement", "device", nodes=(0,)
        )
        logged = re.findall(r"tune place=(\d+) n=256 nb=(\d+) .* estimates=(\d+)", run.out)
        shown = re.findall(
            r"^(\d+) +256 +(\d+) .* (\d+)$", in_process(run.read("run.json")).out, re.M
        )
        self.assertGreater(len(logged), 2)
        self.assertEqual(shown, logged)


@unittest.skipUnless(PYTHON, "no matplotlib")
class Pages(Case):
    def test_the_page_to_sign_has_its_facts_on_top_and_folds_the_detail(self):
        text = edited(FAULTY, "run", version="9.9", libraries={"cuda": "13.0"})
        report = Report(text, args=["--title", "<i>Lot 7"])
        self.assertRegex(
            report.html,
            r"(?s)<title>&lt;i&gt;Lot 7<.*&lt;i&gt;Lot 7.*2026-01-31 00:00 to 00:04 UTC.*xhpl 9.9; "
            r"driver 580.65; CUDA 13.0.*<h1>Not passed.*name and signature",
        )
        self.assertEqual(
            re.findall("<details open><summary><h2>(.*?)<", report.html), ["Inventory"]
        )
        self.assertRegex(report.section("Inventory"), r"failed n4 \S+ \S+ 0+6 \S+ TFLOP/s \(80%\)")
        labels = re.findall(r"n\d 0000:\S+", report.section("Spread over groups"))
        self.assertEqual(labels, ["n4 0000:10:00.0"])

    def test_many_days_are_drawn_with_the_fading_card_labelled(self):
        words = Report(*nights(10, 16, fading)).section("GPUs by date")
        self.assertRegex(words, "Rate, TFLOP/s.* Highest °C.* 2027-01-0.* New ECC errors")
        self.assertRegex(words, "n0 p3 serial S3 15 other GPUs$")

    def test_a_sheet_keeps_text_as_text_and_one_point_is_no_chart(self):
        report = Report(night(0, [100], ["<i>"]), args=["--card", "S0"])
        self.assertEqual(report.headings, ["This card passed", "Runs"])
        self.assertNotIn("<i>", report.html)
        self.assertNotIn("<svg", Report(night(0, [100])).html)
