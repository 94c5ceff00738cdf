"""Whatever is wrong or doubtful is a finding, and the exit status is that of the findings."""

import functools
import json
import os
import re

from harness import FAKE, SOURCE, Case, Run, dat, meddle, needs_fake, wait_until
from machine_case import needs_sensors

# Whether these come depends on the cores of the machine that runs the tests.
OF_THE_CORES = {"oversubscribed", "confined", "one_core"}
SINGLE = dat(n=[500], nb=[61])
EACH = ["--each", "rank", "--slow-below", 1e-6]


@functools.cache
def documented_kinds():
    """Each kind's level, its status, and the records that it may follow."""
    row = r"(?m)^\| (\w+) \| (fail|warn|doubt) \| (\d?) ?\| (.*?) \|"
    return {
        kind: (level, int(status or 0), set(re.findall(r"\w+", follows)))
        for kind, level, status, follows in re.findall(row, (SOURCE / "docs/json.md").read_text())
    }


def on_cpu(*args, ranks=0, text=SINGLE, env=None, **how):
    env = {"OPENBLAS_NUM_THREADS": 1, **(env or {})}
    return Run("--backend", "cpu", *args, ranks=ranks, text=text, env=env, **how)


def on_fake(*args, ranks=0, text=SINGLE, env=None, **how):
    env = {"OPENBLAS_NUM_THREADS": 1, "FAKECUDA_DEVICES": max(ranks, 1), **(env or {})}
    return Run(*args, ranks=ranks, text=text, env=env, program=FAKE, **how)


def where(finding):
    return {key: finding[key] for key in ("rank", "ranks", "n", "nb", "round") if key in finding}


class FindingsCase(Case):
    def finds(self, run, status, *kinds):
        """Checks what holds of any run, and returns the findings, which are of these kinds."""
        self.exits(run, status)
        first, *records, last = map(json.loads, run.read("run.json").splitlines())
        self.assertIs(first["writes_findings"], True)
        self.assertEqual((last["record"], last["exit_status"]), ("summary", status))
        before, statuses = set(), set()
        for record in records:
            before.add(record["record"])
            if record["record"] == "finding":
                level, brings, follows = documented_kinds()[record["kind"]]
                level, brings = ("warn", 0) if level == "doubt" else (level, brings)
                self.assertEqual(record["level"], level)
                self.assertTrue(record["message"] and before & follows, record)
                self.assertNotIn(None, record.values())
                statuses.add(brings)
                if "rank" in record:
                    rank = first["ranks"][record["rank"]]
                    self.assertEqual(
                        (record["host"], record.get("gpu")), (rank["host"], rank["gpu"])
                    )
        if status < 128:
            self.assertEqual(min(statuses - {0}, default=0), status)
        ignored = OF_THE_CORES - set(kinds)
        findings = [f for f in run.records("finding") if f["kind"] not in ignored]
        self.assertEqual([finding["kind"] for finding in findings], list(kinds), run)
        return findings


class OnTheCpu(FindingsCase):
    def test_the_docs_give_the_table_of_kinds(self):
        statuses = (SOURCE / "hpl/xhpl/base/status.h").read_text()
        numbers = dict(re.findall(r"(STATUS_\w+) = (\d)", statuses))
        rows = re.findall(
            r'"(\w+)", LEVEL_(\w+), (\w+)', (SOURCE / "hpl/xhpl/base/finding.h").read_text()
        )
        self.assertEqual(
            {kind: (level.lower(), int(numbers[status])) for kind, level, status in rows},
            {kind: row[:2] for kind, row in documented_kinds().items()},
        )

    def test_a_sound_run_has_none(self):
        self.finds(on_cpu("--repeat", 2, "--verify-updates", "--min-gflops", 1e-9), 0)

    def test_skipped_and_unchecked(self):
        run = on_cpu(text=dat(n=[0, 2000000], threshold=-1))
        unchecked, skipped = self.finds(run, 3, "unchecked", "skipped")
        self.assertEqual(where(unchecked), {"n": 0, "nb": 16, "round": 1})
        self.assertEqual(where(skipped), {"n": 2000000, "nb": 16, "round": 1})
        self.assertIn(f"skipped: n=2000000 nb=16 p=1 q=1: {skipped['message']}\n", run.err)

    def test_a_test_that_every_group_skips_is_one_finding(self):
        (skipped,) = self.finds(on_cpu(*EACH, "-N", 2000000, ranks=2), 3, "skipped")
        self.assertNotIn("rank", skipped)

    def test_a_wrong_answer_of_all_ranks_blames_none(self):
        text = dat(n=[500], nb=[61], q=[2])
        run = on_cpu(text=text, ranks=2, rank_env={1: meddle("offset")})
        (wrong,) = self.finds(run, 2, "wrong_answer")
        self.assertEqual(where(wrong), {"n": 500, "nb": 61, "round": 1})
        self.assertEqual(wrong["message"], run.tests[0]["reason"])

    def test_a_checksum_names_its_rank(self):
        text = dat(n=[500], nb=[61], q=[2])
        run = on_cpu("--verify-updates", text=text, ranks=2, rank_env={1: meddle("offset")})
        fault, _ = self.finds(run, 2, "fault", "wrong_answer")
        self.assertEqual(where(fault), {"rank": 1, "n": 500, "nb": 61, "round": 1})
        self.assertEqual(fault["message"], "update of step 0 fails its checksum")

    def test_rounds_that_differ_name_only_a_rank_that_is_alone(self):
        for ranks, culprit in (1, 0), (2, None):
            text = dat(n=[500], nb=[61], q=[ranks])
            run = on_cpu(
                "--repeat", 8, text=text, ranks=ranks, rank_env={0: meddle("nudge", at=24)}
            )
            fault, _ = self.finds(run, 2, "fault", "wrong_answer")
            self.assertEqual((fault.get("rank"), fault["round"]), (culprit, len(run.tests)))
            self.assertEqual(
                fault["message"], "the solution differs from that of the rounds before"
            )

    def test_a_wrong_group_is_named(self):
        run = on_cpu(*EACH, ranks=2, rank_env={1: meddle("offset")})
        wrong, group = self.finds(run, 2, "wrong_answer", "group_failed")
        self.assertEqual(where(group), {"rank": 1, "ranks": [1], "n": 500, "nb": 61})
        self.assertEqual(where(wrong), {**where(group), "round": 1})

    def test_an_interrupted_burn_in_keeps_its_findings(self):
        run = on_cpu("--duration", "1h", "--min-gflops", 1e9, wait=False)
        wait_until(lambda: run.tests, run)
        run.process.terminate()
        self.finds(run.wait(), 143, "slow")

    def test_too_few_cores(self):
        prefix = ["taskset", "-c", min(os.sched_getaffinity(0))]
        run = on_cpu(prefix=list(map(str, prefix)), env={"OPENBLAS_NUM_THREADS": 2}, text=dat())
        confined = ["confined"] * ("the launcher has bound" in run.out)  # unless there is one core
        for finding in self.finds(run, 0, "oversubscribed", *confined):
            self.assertIn(f"xhpl: warning: {finding['message']}\n", run.out)


@needs_fake
class OverTheStandIn(FindingsCase):
    PROBE = ("--probe", "--duration", "0.01s", "-N")

    def test_sound_runs_have_none(self):
        for flags in ["--compare"], ["--dry-run"], [*self.PROBE, 45], [*EACH, "--repeat", 2]:
            run = on_fake(*flags)
            self.finds(run, 0)
            self.assertEqual(len(run.records("finding")), run.out.count("warning: "))

    def test_a_slow_group_has_its_cards_and_its_figures(self):
        run = on_fake("--each", "node", "--min-gflops", 1e9, text=dat(p=[2]), ranks=2)
        (slow,) = self.finds(run, 5, "slow")
        (group,) = run.records("screen")[0]["groups"]
        self.assertEqual(where(slow), {"rank": 0, "ranks": [0, 1], "n": 100, "nb": 16})
        self.assertEqual((slow["gpus"], len(group["gpus"])), (group["gpus"], 2))
        self.assertEqual((slow["measured"], slow["limit"]), (group["gflops"], 1e9))

    def test_a_dead_card_is_named_and_outranks_a_slow_one(self):
        dead = {1: {"FAKECUDA_FAIL_NAME": "launch_row_sums"}}
        run = on_fake(*EACH, "--min-gflops", 1e9, ranks=2, rank_env=dead)
        findings = self.finds(run, 4, "device_failed", "slow", "group_failed")
        self.assertEqual([finding["ranks"] for finding in findings], [[1], [0], [1]])
        self.assertRegex(run.out, f"error: rank=1 .*: {re.escape(findings[0]['message'])}\n")

    def test_solutions_that_disagree(self):
        run = on_fake("--compare", env={"FAKECUDA_IDLE_AFTER": 40})
        _, finding = self.finds(run, 2, "wrong_answer", "disagreement")
        self.assertEqual(where(finding), {"n": 500, "nb": 61})
        self.assertEqual(finding.get("measured"), run.records("compare")[0]["difference"])

    def test_the_probe(self):
        run = on_fake(*self.PROBE, "45,2000000", ranks=2, rank_env={1: {"FAKECUDA_SPOIL_TYPE": 3}})
        wrong, skipped = self.finds(run, 2, "wrong_answer", "skipped")
        self.assertEqual((where(wrong), where(skipped)), ({"rank": 1, "n": 45}, {"n": 2000000}))
        self.assertIn("int8", wrong["message"])
        run = on_fake(*self.PROBE, 45, env={"FAKECUDA_FAIL_NAME": "cublasGemmStridedBatchedEx"})
        self.finds(run, 4, "device_failed")

    def test_gpus_that_are_idle_or_shared(self):
        (idle,) = self.finds(on_fake("--dry-run", env={"FAKECUDA_DEVICES": 2}), 0, "idle_gpus")
        self.assertEqual((idle["host"], where(idle)), (os.uname().nodename, {}))
        run = on_fake("--dry-run", ranks=2, env={"FAKECUDA_DEVICES": 1})
        (shared,) = self.finds(run, 0, "shared_gpu")
        self.assertEqual(where(shared), {"rank": 1})

    def test_host_placement_comes_once(self):
        run = on_fake("--repeat", 2, "--placement", "host", "-N", "50,60")
        finding, _ = self.finds(run, 0, "host_placement", "untested_gpu")
        self.assertEqual(run.err, f"xhpl: warning: {finding['message']}\n")

    def test_host_placement_counts_in_a_run_that_is_cut_short(self):
        strict = "--placement", "host", "--expect-gpus", 1
        run = on_fake(*strict, "-N", 3000, "-NB", 64, "--timeout", 0.001)
        statuses = {finding["exit_status"] for finding in run.records("finding")}
        self.assertEqual((statuses, run.status), ({3, 4}, 3))

    @needs_sensors
    def test_the_sensors(self):
        sick = {1: {"FAKECUDA_HEALTH": 1}}
        run = on_fake(*EACH, ranks=2, env=meddle("slow"), rank_env=sick)
        findings = self.finds(run, 4, "too_hot", "uncorrected_ecc", "narrow_pcie")
        self.assertEqual({finding["rank"] for finding in findings}, {1})
        self.assertEqual((findings[2]["measured"], findings[2]["limit"]), (4, 16))
        self.assertEqual(
            [gpu["warnings"] for gpu in run.tests[0]["gpus"]],
            [[], [finding["message"] for finding in findings]],
        )
