"""A run that cannot go on ends, says why, and keeps what it has found."""

import os
import subprocess

from harness import (
    ENVIRONMENT,
    FAKE,
    XHPL,
    Case,
    Run,
    dat,
    meddle,
    needs_fake,
    on_nodes,
)
from machine_case import lost_ranks, needs_sensors

CPU = ["--backend", "cpu"]


class FrozenRanks(Case):
    def freeze(self, rank, how, *flags):
        nodes = on_nodes(0, 0, 1)
        nodes["rank_env"][rank].update(how)
        run = Run(*CPU, "-N", 500, "-NB", 61, "--timeout", 3, *flags, **nodes)
        self.exits(run, 4, f"silent_rank={rank} has given no sign of life")
        self.assertEqual(run.err.count("silent_rank"), 1, run)
        return run

    def test_one_that_solves_alone_is_named(self):
        self.freeze(0, meddle("stop", at=20), "--each", "rank", "--duration", "1h")
        run = self.freeze(1, meddle("stop", at=20), "--each", "rank", "--duration", "1h")
        self.assertEqual(lost_ranks(run), [1])

    def test_one_that_others_solve_with_is_named(self):
        self.assertEqual(lost_ranks(self.freeze(1, meddle("stop", at=20), "--duration", "1h")), [1])

    def test_one_that_never_gets_going_is_named(self):
        self.freeze(1, meddle("freeze"))

    def test_one_that_is_only_slow_is_waited_for(self):
        slowed = {1: {**meddle("slow"), "MEDDLE_DELAY": 400}}
        flags = ["-N", 1200, "-NB", 61, "--each", "rank", "--slow-below", 1e-6, "--timeout", 2]
        run = Run(*CPU, *flags, ranks=2, rank_env=slowed)
        self.passes(run, 1)
        self.assertGreater(run.tests[0]["seconds"], 4)


class Interruptions(Case):
    def test_a_solve_that_is_cut_short_says_how_far_it_came(self):
        run = Run(*CPU, "-N", 900, "-NB", 61, "--timeout", 2, ranks=0, env=meddle("stall", at=9))
        self.exits(run, 4, r"interrupted progress=[1-9]\d\.\d% .* not a result")
        (cut,) = run.records("interrupted")
        flops = cut["progress"] * 900**2 * (2 / 3 * 900 + 1.5)
        self.assertAlmostEqual(cut["gflops"] * cut["seconds"], flops / 1e9)
        self.assertNotIn("PASSED", run.out)

    def test_the_timeout_holds_when_the_wall_clock_is_set_back(self):
        env = {**meddle("stall"), "MEDDLE_SET_BACK": 3600}
        run = Run(*CPU, "-N", 900, "-NB", 61, "--timeout", 1, ranks=0, env=env)
        self.exits(run, 4, "no step has finished for timeout=1s")


class Outputs(Case):
    def shell(self, redirection, folder):
        command = f"exec {XHPL} --backend cpu -N 50 {redirection}"
        return subprocess.run(
            command, shell=True, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True
        )

    def test_a_pipe_that_nobody_reads_does_not_keep_a_run_alive(self):
        for flags, status in (["--timeout", "1"], 4), ([], 143):
            command = [XHPL, *CPU, "-N", "50", "--duration", "1h", *flags]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            with subprocess.Popen(command, env=ENVIRONMENT, **pipes) as process:
                self.addCleanup(process.kill)
                os.read(process.stdout.fileno(), 1)
                if not flags:
                    with self.assertRaises(subprocess.TimeoutExpired):
                        process.wait(1)
                    process.terminate()
                self.assertEqual(process.wait(60), status)
                if flags:
                    self.assertIn(b"the output is blocked", process.stderr.read())

    def test_outputs_that_would_be_lost_are_refused_before_solving(self):
        for redirection, cause in (
            ("--json /dev/stdout > o.txt", "is also standard output"),
            ("--json o.txt > o.txt", "is also standard output"),
            ("--json o.txt >&-", "cannot write the results to standard output"),
            ("--json o.txt -i to-file.dat", "is also the input file's output file"),
        ):
            folder = self.new_folder()
            (folder / "to-file.dat").write_text(dat(output="o.txt", device=8))
            done = self.shell(redirection, folder)
            self.assertEqual((done.returncode, cause in done.stderr), (1, True), done)
            self.assertNotRegex((folder / "o.txt").read_text(), '"test"|PASSED')

    def test_the_input_file_is_not_lost_to_an_output(self):
        for flags, text in (
            ("--json HPL.dat", dat()),
            ("--json ./HPL.dat --dry-run", dat()),
            ("", dat(output="HPL.dat", device=8)),
            ("--json HPL.dat --backend gpu", dat()),  # without a GPU, the run cannot start
        ):
            folder = self.new_folder()
            (folder / "HPL.dat").write_text(text)
            done = self.shell(flags, folder)
            self.assertEqual((folder / "HPL.dat").read_text(), text)
            self.assertNotEqual(done.returncode, 0)
            if "gpu" not in flags:
                self.assertIn("HPL.dat is also the input file,", done.stderr)

    def test_outputs_that_both_append_may_share_a_file(self):
        folder = self.new_folder()
        self.assertEqual(self.shell("--json o.txt >> o.txt", folder).returncode, 0)
        self.assertRegex((folder / "o.txt").read_text(), 'PASSED(.|\n)*"record": "test"')


@needs_fake
class DyingCards(Case):
    FLAGS = ("-N", 500, "-NB", 61, "--placement", "device", "--repeat", 3, "--keep-going")

    def die_in_last_solve(self, ranks, env):
        """The last rank's card fails in a product of the last round."""
        trace = self.new_folder() / "trace"
        env = {"FAKECUDA_DEVICES": 2, "FAKECUDA_SCHEDULE": "now", **env}
        how = {"program": FAKE, "ranks": ranks}
        Run(*self.FLAGS, **how, env=env, rank_env={ranks - 1: {"FAKECUDA_TRACE": trace}})
        products = trace.read_text().count("cublasDgemm_v2\n")
        failure = {"FAKECUDA_FAIL_NAME": "cublasDgemm_v2", "FAKECUDA_FAIL_AFTER": products - 5}
        return Run(*self.FLAGS, **how, env=env, rank_env={ranks - 1: failure})

    def test_a_wrong_answer_still_decides_the_status(self):
        for ranks in 1, 2:
            run = self.die_in_last_solve(ranks, {"FAKECUDA_IDLE_AFTER": 40})
            self.exits(run, 2, "the answer is wrong", "cublasDgemm")

    def test_the_results_name_the_card_that_ended_the_run(self):
        run = self.die_in_last_solve(2, {})
        self.assertEqual((lost_ranks(run), run.records("summary")[0]["exit_status"]), ([1], 4))

    @needs_sensors
    def test_the_telemetry_of_the_last_solve_is_kept(self):
        run = self.die_in_last_solve(1, {})
        self.exits(run, 4)
        last = run.tests[-1]
        self.assertEqual((last["verdict"], last["gpus"][0]["highest_celsius"]), ("failed", 60))
        self.exits(self.die_in_last_solve(2, {}), 4, "rank=1 .*sensors gave.* highest_celsius=60")
