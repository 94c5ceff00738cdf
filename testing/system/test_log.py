"""The log keeps the form that sites parse."""

import itertools
import re

from harness import (
    NORMS,
    SHARED,
    dat,
    needs_fake,
    needs_shared,
    plain_norms,
)
from output_case import (
    BANNER,
    FAILED,
    PARAMETERS,
    PASSED,
    RESULT,
    OutputCase,
    log_pattern,
    on_fake,
    pattern,
    solve,
    summary,
    whole_log,
)


class TheLog(OutputCase):
    # The residual of order 0 is exactly 0, so that test alone passes.
    MIXED = dat(n=[0, 100], threshold=1e-9)

    def test_every_block_to_the_column(self):
        run = solve(text=self.MIXED)
        self.exits(run, 2)
        blocks = BANNER, PARAMETERS, PASSED, FAILED, summary(passed=1, failed=1)
        self.assertRegex(run.out, log_pattern(*map(pattern, blocks)))

    @needs_shared
    def test_the_reference_sample_has_that_form(self):
        parameters = PARAMETERS.replace("   0      100", "1024     4096").replace(" 16", "256")
        blocks = BANNER, parameters, PASSED, FAILED, summary(passed=1, failed=1)
        sample = (SHARED / "log-sample.txt").read_text()
        self.assertRegex(sample, log_pattern(*map(pattern, blocks)))

    def test_the_other_parameter_words_and_long_lists(self):
        words = {"pfact": [0, 1], "bcast": [0, 2, 3, 4, 5], "pmap": 1, "l1": 1, "equil": 0}
        run = solve("--dry-run", text=dat(n=list(range(1, 10)), swap=1, **words))
        for line in (
            "N      :       1        2        3        4        5        6        7        8 \n"
            "               9 ",
            "PMAP   : Column-major process mapping",
            "PFACT  :    Left    Crout ",
            "BCAST  :   1ring    2ring   2ringM    Blong   BlongM ",
            "SWAP   : Spread-roll (long)\nL1     : no-transposed form\nU      : transposed form",
            "EQUIL  : no",
        ):
            self.assertIn(f"\n{line}\n", run.out)
        self.assertIn("\nSWAP   : Binary-exchange\n", solve("--dry-run", text=dat(swap=0)).out)

    def test_the_figures_are_those_of_the_json(self):
        run = solve(text=dat(n=[300], nb=[40], p=[1], q=[2]), ranks=2)
        self.assertRegex(run.out, r"(?s)\A=+\nHPLinpack(?!.*HPLinpack).*rank=0 .*rank=1 ")
        (test,) = run.tests
        seconds, gflops = test["seconds"], test["gflops"]
        self.assertAlmostEqual(gflops * seconds, (2 / 3 * 300**3 + 1.5 * 300**2) / 1e9, places=12)
        line = f"WR11C2R4         300    40     1     2 {seconds:18.2f}    {gflops:19.4e}"
        self.assertIn(f"\n{line}\n", run.out)
        self.assertIn(f"*N)= {test['residual']:16.8e} ...... PASSED\n", run.out)

    def test_netlibs_order_and_variant_codes(self):
        sweep = {
            "n": [9, 5], "nb": [4, 2], "depth": [1, 0], "bcast": [5, 3], "rfact": [0, 2],
            "pfact": [1, 0], "nbmin": [7, 16], "ndiv": [3, 2],
        }  # fmt: skip
        run = solve(text=dat(pmap=1, p=[1, 1], q=[2, 1], **sweep), ranks=2)
        expected = [
            [f"WC{depth}{bcast}{'LCR'[rfact]}{ndiv}{'LCR'[pfact]}{nbmin}", n, nb, 1, q]
            for q, n, nb, depth, bcast, rfact, pfact, nbmin, ndiv in itertools.product(
                [2, 1], *sweep.values()
            )
        ]
        lines = [line.split() for line in run.out.split("\n") if "WC" in line]
        self.assertEqual([[line[0], *map(int, line[1:5])] for line in lines], expected)
        keys = "variant", "n", "nb", "p", "q"
        self.assertEqual([[test[key] for key in keys] for test in run.tests], expected)

    def test_a_failed_residual_gives_its_norms_and_status_2(self):
        run = solve(text=self.MIXED, ranks=1)
        self.exits(run, 2)
        self.assertRegex(run.err, r"xhpl: error: n=100 .* is not under threshold=1e-09")
        self.assertEqual([test["verdict"] for test in run.tests], ["passed", "failed"])
        printed = re.findall(r"\. = +(\S+)", run.out)[1:]
        self.assertEqual(printed, [f"{plain_norms(100)[key]:.6f}" for key in NORMS])

    def test_a_threshold_of_zero_or_less_prints_no_check(self):
        for threshold in (0, -16.0):
            run = solve(text=dat(threshold=threshold))
            self.exits(run, 0)
            self.assertRegex(run.out, whole_log(RESULT, unchecked=1))
            (test,) = run.tests
            self.assertEqual((test["verdict"], test["residual"]), ("unchecked", None))
            self.assertTrue(0 < test["sample_residual"] < 16, test)

    def test_a_skipped_test_has_no_block_and_the_rest_run(self):
        run = solve(text=dat(n=[2000000, 100]))
        self.exits(run, 3, r"xhpl: skipped: n=2000000 .*needed=\d+.*available=\d+.*largest_n=\d+")
        self.assertRegex(run.out, whole_log(PASSED, passed=1, skipped=1))
        self.assertEqual((run.tests[0]["verdict"], run.tests[0]["gflops"]), ("skipped", None))

    def test_the_lowest_status_wins(self):
        slow = "--min-gflops", "1e12"
        self.exits(solve(*slow, text=dat()), 5)
        self.exits(solve(*slow, text=dat(n=[100, 2000000])), 3)
        self.exits(solve(*slow, text=dat(n=[2000000, 0, 100], threshold=1e-9)), 2)

    def test_device_7_is_standard_error(self):
        run = solve(text=dat(device=7))
        self.assertRegex(run.err, whole_log(PASSED, passed=1))
        self.assertEqual((run.status, run.out, run.read("HPL.out")), (0, "", ""))

    def test_any_other_device_is_the_file_written_afresh(self):
        log = self.folder / "log"
        for device in (8, 0, 66, "file"):
            log.write_text("an earlier run\n")
            run = solve(text=dat(output=log, device=device))
            self.assertRegex(log.read_text(), whole_log(PASSED, passed=1))
            self.assertEqual((run.status, run.out, run.err), (0, "", ""))

    def test_a_failure_reaches_standard_error_when_the_log_is_a_file(self):
        run = solve(text=dat(device=8, threshold=1e-9))
        for text in (run.err, run.read("HPL.out")):
            self.assertIn("the answer is wrong", text)


class OtherLines(OutputCase):
    def test_on_the_cpu(self):
        text = dat(n=[0, 100, 2000000], threshold=1e-9, bcast=[9])
        for args in "", "--dry-run", "--repeat 2 --keep-going --each rank --verify-updates", "-WR":
            with self.subTest(args):
                self.obeys_the_rules(solve(*args.split(), text=text))

    @needs_fake
    def test_on_the_gpu(self):
        for args in "--compare", "--dry-run", "--each node", "--probe --duration 0.01":
            with self.subTest(args):
                run = on_fake("-N", "64", *args.split())
                self.exits(run, 0)
                self.obeys_the_rules(run)

    @needs_fake
    def test_a_quoted_status_is_in_lower_case(self):
        run = on_fake("-N", "64", env={"FAKECUDA_FAIL_NAME": "cublasCreate_v2"})
        self.exits(run, 4, r"CUBLAS_STATUS_\w+_failed")
        self.obeys_the_rules(run)

    def test_a_file_name_made_of_the_forbidden_words(self):
        (self.folder / "x_oo").mkdir()
        path = self.folder / "x_oo/WWRR WC PASSED\nFAILED Gflops HPLinpack"
        for text, status in (None, 1), ("cut short", 1), (dat(bcast=[9]), 0):
            if text:
                path.write_text(text)
            run = solve(path)
            self.exits(run, status, r"x_oo\|WwrR wc passed\?failed gflops hplinpack")
            self.obeys_the_rules(run)
