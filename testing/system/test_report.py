"""xhpl-report turns JSON lines into a page, whatever state they are in."""

import copy
import functools
import html
import json
import random
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness import FAKE, SOURCE, Case, Run, needs_fake

TOOL = SOURCE / "tools" / "xhpl-report"
GPU = {"name": "A card", "pci": "0000:3b:00.0", "uuid": "GPU-1234"}


def has_matplotlib(python):
    command = [python, "-c", "import matplotlib"]
    return Path(python).exists() and subprocess.run(command, capture_output=True).returncode == 0


PYTHON = next(filter(has_matplotlib, (sys.executable, "/usr/bin/python3")), None)


class Report:
    """xhpl-report on files with these contents. None stands for a file that is not there."""

    def __init__(self, *contents, output="page.html", python=(PYTHON,)):
        with tempfile.TemporaryDirectory() as folder:
            names = [f"{i}.json" for i in range(len(contents))]
            for name, content in zip(names, contents):
                if content is not None:
                    data = content.encode() if isinstance(content, str) else content
                    Path(folder, name).write_bytes(data)
            done = subprocess.run(
                [*python, TOOL, *names, "-o", output], cwd=folder, capture_output=True, text=True
            )
            page = Path(folder, "page.html")
            self.html = page.read_text(encoding="utf-8") if page.exists() else ""
        self.status, self.out, self.err = done.returncode, done.stdout, done.stderr
        self.headings = re.findall(r"<h[12]>(.*?)</h", self.html)

    def section(self, heading):
        """The words of a section, those in its charts included."""
        (part,) = (p for p in self.html.split("<section") if f">{heading}</h" in p)
        return html.unescape(" ".join(re.sub(r"<[^>]*>", " ", part).split()))

    def __str__(self):
        return self.err


def lines(*records):
    return "".join(json.dumps({"schema": 1, **record}) + "\n" for record in records)


def solve(**changes):
    return {
        "record": "test", "n": 1000, "nb": 64, "p": 1, "q": 1, "backend": "gpu", "math": "native",
        "placement": "device", "verdict": "passed", "seconds": 1, "gflops": 100, **changes,
    }  # fmt: skip


def summary(status=0):
    return {"record": "summary", "exit_status": status}


@functools.cache
def sound_run():
    return Run("-N", "60,90", "-NB", "8,16", "--repeat", "2", "--backend", "cpu", ranks=0)


@functools.cache
def gpu_runs():
    """A screen with a hot card and a card that stops computing, a comparison and a probe."""
    cards = {
        1: {"FAKECUDA_FIRST": 1, "FAKECUDA_HEALTH": 1},
        2: {"FAKECUDA_FIRST": 2, "FAKECUDA_IDLE_AFTER": 30},
    }
    screen = "-N 300 -NB 16 --placement device --each rank --verify-updates --min-gflops 1e6"
    runs = [
        Run(*screen.split(), program=FAKE, ranks=3, rank_env=cards),
        Run("-N", "200", "--compare", program=FAKE, ranks=0),
        Run("--probe", "-N", "32", "--duration", "0.01s", program=FAKE, ranks=0),
    ]
    return [run.read("run.json") for run in runs]


@unittest.skipUnless(PYTHON, "no matplotlib")
class Pages(Case):
    def report(self, *contents, headline):
        report = Report(*contents)
        self.exits(report, 0)
        self.assertEqual(report.headings[0], headline)
        return report

    def test_a_sound_run_shows_only_the_sections_that_have_data(self):
        report = self.report(sound_run().read("run.json"), headline="All checks passed")
        self.assertEqual(report.headings[1:], ["Rate against N and NB", "Burn-in", "Runs"])
        self.assertIn("8 of 8 solves passed", report.section("All checks passed"))
        self.assertIn("The solutions are identical", report.section("Burn-in"))
        self.assertNotRegex(report.html, r'<script|<link|(src|href)="(?!#|data:)')

    @needs_fake
    def test_appended_gpu_runs_name_the_cards_at_fault(self):
        screen, comparison, probe = gpu_runs()
        report = self.report(screen + comparison, probe, headline="Not passed")
        verdict = report.section("Not passed")
        self.assertRegex(verdict, r"Fault \S+ rank 2 0000:12:00.0 GPU-[0-]*2 Run 1: round 1")
        self.assertRegex(verdict, r"Failed \S+ rank 2 0000:12:00.0")
        self.assertRegex(verdict, r"Slow \S+ rank 0 0000:10:00.0")
        self.assertIn("× the CPU", report.section("GPU beside CPU"))
        self.assertRegex(report.section("Probe"), "Run 3.* tf32 .* upload")
        if '"warnings"' in screen:  # built with NVML
            self.assertRegex(verdict, r"Warning \S+ rank 1 \S+ \S+ Run 1: slowed down")
            self.assertIn("not Green500", report.section("Power, clock and temperature"))

    def test_only_passing_rates_count_and_emulated_ones_stay_apart(self):
        tests = [solve(n=n, gflops=n / 10) for n in (1000, 2000)]
        tests += [solve(n=n, gflops=n * 3, math="emulated") for n in (1000, 2000)]
        tests += [solve(n=9000, gflops=77777, verdict=v) for v in ("failed", "unchecked")]
        report = self.report(lines(*tests, summary(2)), headline="Not passed")
        self.assertRegex(report.section("Not passed"), r"200 GFLOP/s [^(]*\(native.* 6,000 .*emul")
        native, emulated = report.section("Rate against N and NB").split("not a TOP500 figure")
        for chart, limit in ((native, 2000), (emulated, 7000)):
            self.assertLessEqual(max(map(int, re.findall(r"\d+", chart))), limit)

    def test_unfinished_runs_do_not_pass(self):
        start = {"record": "run"}
        skipped = solve(verdict="skipped", gflops=None, reason="does not fit")
        text = lines(start, solve(), start, solve(), summary(143), start, skipped, summary(3))
        report = self.report(text + '{"schema": 1, "rec', headline="Needs a look")
        self.assertIn("warning: 0.json:9: cut short", report.err)
        for words in ("1: no summary", "2: interrupted by signal 15", "3: does not fit", "json:9"):
            self.assertIn(words, report.section("Needs a look"))

    def test_a_bom_crlf_and_unknown_records_change_nothing(self):
        text = lines(solve(news=[{}]), {"record": "news"}, summary()).replace("\n", "\r\n\r\n")
        report = self.report("\ufeff" + text, headline="All checks passed")
        self.assertNotIn("warning", report.err)

    def test_names_stay_text_among_one_and_a_thousand_groups(self):
        host = "<i>$\\x{$\0\ud800"
        series = {"seconds": [0, 1], "watts": [500, None]}
        records = []
        for count in (1, 1000):
            groups = [
                {"ranks": [i], "host": "h", "gflops": 100, "verdict": "ok"} for i in range(count)
            ]
            groups[-1].update(host=host, gpus=[GPU], gflops=50, verdict="slow")
            records += [solve(gpus=[{"rank": 0, "host": host, "gpu": GPU, "series": series}])]
            records += [{"record": "screen", "groups": groups}]
        report = self.report(lines(*records, summary(5)), headline="Not passed")
        self.assertNotRegex(report.html, "<i>|\0")
        for heading in ("Not passed", "Spread over groups", "Power, clock and temperature"):
            self.assertIn("<i>$\\x{$\ufffd\ufffd", report.section(heading))
        self.assertIn("rank 999 0000:3b:00.0 GPU-1234", report.section("Not passed"))
        self.assertIn("ok: 999 slow: 1", report.section("Spread over groups"))

    @needs_fake
    def test_any_value_may_be_null_or_of_another_type(self):
        rng = random.Random(6)
        odd = [None, None, "$_$", [], [None], {}, True, -1, 0, 1e308, 10**400, float("nan")]

        def spoil(value):
            if isinstance(value, (dict, list)):
                for key in list(value) if isinstance(value, dict) else range(len(value)):
                    if key not in ("schema", "record"):
                        value[key] = rng.choice(odd) if rng.random() < 0.15 else spoil(value[key])
            return value

        text = "".join(gpu_runs()) + sound_run().read("run.json")
        records = [json.loads(line) for line in text.splitlines()]
        self.exits(Report(*(lines(*map(spoil, copy.deepcopy(records))) for _ in range(4))), 0)

    def test_what_cannot_be_read_or_written_is_one_line_of_error(self):
        good = lines(solve(), summary())
        for report, message in (
            (Report(good, None), "1.json: No such file"),
            (Report(""), "0.json: holds no records"),
            (Report(b"T/V N NB\n\xff\x00\n[1]\n{}\n" + b"[" * 100000), "0.json: holds no records"),
            (Report(good + lines(solve(schema=2))), "0.json:3: schema 2"),
            (Report(good, output="no/page.html"), "no/page.html: No such file"),
            (Report(good, output="0.json"), "would overwrite"),
            (Report(good, python=(PYTHON, "-I", "-S")), "needs matplotlib"),
        ):
            self.exits(report, 1, rf"\Axhpl-report: error: .*{message}.*\n\Z")
            self.assertEqual(report.html, "")
