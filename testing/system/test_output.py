"""No result is lost: to an output that fails, or to a signal in a long run."""

import re
import signal

from harness import dat, wait_until
from output_case import PASSED, OutputCase, solve, whole_log


def shell(script):
    """A prefix that starts xhpl after the script, in the same process."""
    return ["sh", "-c", f'{script}; exec "$@"', "sh"]


class OutputsThatFail(OutputCase):
    def solves_nothing(self, run, name, cause):
        self.exits(run, 1)
        self.assertIn(f"xhpl: error: cannot write the results to {name}: {cause}\n", run.err)
        self.assertEqual(run.err.count("xhpl: "), 1, run)
        self.assertEqual(run.tests, [])
        self.assertNotIn("T/V", run.out)

    def test_are_found_before_solving(self):
        for name, cause in (
            ("/dev/full", "No space left on device"),
            ("absent/results", "No such file or directory"),
            (".", "Is a directory"),
        ):
            self.solves_nothing(solve("--json", name, text=dat()), name, cause)
            self.solves_nothing(solve(text=dat(output=name, device=8)), name, cause)

    def test_every_rank_stops(self):
        run = solve("--json", "/dev/full", text=dat(q=[2]), ranks=2)
        self.solves_nothing(run, "/dev/full", "No space left on device")

    def test_a_full_standard_output(self):
        for args in ["-N", "100"], ["--help"], ["--version"]:
            run = solve(*args, prefix=shell("exec >/dev/full"))
            self.solves_nothing(run, "standard output", "No space left on device")

    def test_a_reader_that_goes_away_ends_the_run(self):
        prefix = shell("mkfifo pipe; head -n 50 pipe >/dev/null & exec >pipe")
        run = solve("-N", "9", "--duration", "1h", prefix=prefix)
        self.exits(run, 1, "cannot write the results to standard output: Broken pipe")
        self.assertEqual(run.records("summary")[0]["exit_status"], 1)


class LongRuns(OutputCase):
    # Blocks of one column make a long solve of a small matrix.
    SLOW = dat(n=[100, 7000], nb=[1])

    def start(self, *args, **how):
        env = {"OMP_NUM_THREADS": 1}
        return solve("--backend", "cpu", *args, text=self.SLOW, env=env, wait=False, **how)

    def keeps_the_first_result(self, run):
        self.assertRegex(run.out, whole_log(PASSED, passed=1))
        self.assertEqual([test["verdict"] for test in run.tests], ["passed"])
        (last,) = run.records("summary")
        self.assertEqual(last["passed"], 1)
        return last["exit_status"]

    def test_a_signal_leaves_the_results_and_a_summary(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            run = self.start()
            wait_until(lambda run=run: run.tests, run)
            self.assertIn("PASSED", run.out)
            run.process.send_signal(number)
            self.exits(run.wait(), 128 + number)
            self.assertEqual(self.keeps_the_first_result(run), 128 + number)
            self.assertIn(f"xhpl: stopped signal={number:d};", run.out)

    def test_the_log_names_a_signal_that_comes_outside_a_solve(self):
        run = solve("--backend", "cpu", "-N", 1, "--duration", "100s", wait=False)
        wait_until(lambda: "PASSED" in run.out, run)
        run.process.terminate()
        self.exits(run.wait(), 143)
        self.assertEqual(run.out.count("xhpl: stopped signal=15;"), 1)
        self.assertNotIn("stopped", solve("--backend", "cpu", "-N", 1).out)

    def test_progress(self):
        off, auto, on = self.start("--progress", "off"), self.start(), self.start("--progress=on")
        wait_until(lambda: auto.err and on.err.count("\n") >= 2, auto)
        for run in (off, auto, on):
            run.process.terminate()
        for run in (off, auto, on):
            self.keeps_the_first_result(run.wait())
            self.obeys_the_rules(run)
        self.assertEqual(off.err, "")
        line = r"xhpl: progress=([\d.]+)% gflops=[\d.e+-]+ seconds_left=\d+\n"
        self.assertRegex(auto.err + on.err, rf"\A({line})+\Z")
        shares = [float(share) for share in re.findall(line, on.err)]
        self.assertTrue(shares == sorted(shares) and shares[-1] <= 100, shares)
