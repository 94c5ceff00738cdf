"""The log keeps the form that sites parse, the JSON is as documented, and no result is lost."""

import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from datetime import datetime, timezone
from pathlib import Path

from harness import (
    ENVIRONMENT,
    FAKE,
    NORMS,
    SHARED,
    SOURCE,
    XHPL,
    Case,
    Run,
    dat,
    needs_fake,
    needs_shared,
    plain_norms,
)

DOUBLE, SINGLE = "=" * 80, "-" * 80
FORBIDDEN = ["WR", "WC", "PASSED", "FAILED", " Gflops", "HPLinpack", "_oo/"]
AWKWARD = b'a"b\\c\n\t\x01\x7f \xc3\xa9\xf0\x9f\x98\x80 \xff\xc0\x80\xed\xa0\x80\xe2\x82'
AWKWARD_AS_JSON = 'a"b\\c\n\t\x01\x7f \xe9\U0001f600 ' + "\ufffd" * 8

# In these, # stands for a digit, ~ for a digit or a space, and @ for RFACT's letter.
BANNER = f"{DOUBLE}\nHPLinpack 2.3  --  compatible benchmark for GPUs  --  hpl-cublas VERSION\n"
BANNER += f"{DOUBLE}\n"
PARAMETERS = """
The following parameter values will be used:

N      :       0      100\x20
NB     :      16\x20
PMAP   : Row-major process mapping
P      :       1\x20
Q      :       1\x20
PFACT  :   Right\x20
NBMIN  :       4\x20
NDIV   :       2\x20
RFACT  :   Crout\x20
BCAST  :  1ringM\x20
DEPTH  :       1\x20
SWAP   : Mix (threshold = 64)
L1     : transposed form
U      : transposed form
EQUIL  : yes
ALIGN  : 8 double precision words

"""
RESULT = f"""{DOUBLE}
T/V                N    NB     P     Q               Time                 Gflops
{SINGLE}
WR11@2R4        ~~~#   ~~#     1     1             ~~#.##             #.####e+##
HPL_pdgesv() start time DATE

HPL_pdgesv() end time   DATE

"""
RESIDUAL = f"{SINGLE}\n||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)=   #.########e+## ...... "
PASSED = RESULT + RESIDUAL + "PASSED\n"
FAILED = f"""{RESULT}{RESIDUAL}FAILED
||Ax-b||_oo  . . . . . . . . . . . . . . . . . =        ~~~#.######
||A||_oo . . . . . . . . . . . . . . . . . . . =        ~~~#.######
||A||_1  . . . . . . . . . . . . . . . . . . . =        ~~~#.######
||x||_oo . . . . . . . . . . . . . . . . . . . =        ~~~#.######
||x||_1  . . . . . . . . . . . . . . . . . . . =        ~~~#.######
||b||_oo . . . . . . . . . . . . . . . . . . . =        ~~~#.######
"""
ANY_PARAMETERS = (
    r"\nThe following parameter values will be used:\n\n"
    r"(?:(?:(?:N|NB|PMAP|P|Q|[PR]FACT|NBMIN|NDIV|BCAST|DEPTH|SWAP|L1|U|EQUIL) *:| {8}).*\n)+"
    r"ALIGN  : \d+ double precision words\n\n"
)


def summary(passed=0, failed=0, skipped=0, unchecked=0):
    checks = f"{passed:15} tests completed and passed residual checks,\n"
    checks += f"{failed:15} tests completed and failed residual checks,\n"
    if unchecked:
        checks = f"{unchecked:15} tests completed without checking,\n"
    return (
        f"{DOUBLE}\n\nFinished {passed + failed + skipped + unchecked:6} tests with the following "
        f"results:\n{checks}{skipped:15} tests skipped because of illegal input values.\n"
        f"{SINGLE}\n\nEnd of Tests.\n{DOUBLE}\n"
    )


def pattern(form):
    text = re.escape(form).replace(r"\#", r"\d").replace(r"\~", r"[ \d]").replace(r"e\+", "e[-+]")
    text = text.replace("DATE", r"\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}")
    return text.replace("VERSION", r"\d+\.\d+\.\d+").replace("@", "[LCR]")


def log_pattern(*blocks):
    """xhpl's own lines may stand between the blocks, and nowhere else."""
    return r"\A" + "(?:xhpl: .*\n)*".join(blocks) + r"\Z"


def whole_log(*results, **counts):
    ending = map(pattern, (*results, summary(**counts)))
    return log_pattern(pattern(BANNER), ANY_PARAMETERS, *ending)


def solve(*args, **how):
    return Run(*args, **{"ranks": 0, **how})


def on_fake(*args, **how):
    return solve("--gpu-threshold", "0", *args, program=FAKE, **how)


def shell(script):
    """A prefix that starts xhpl after the script, in the same process."""
    return ["sh", "-c", f'{script}; exec "$@"', "sh"]


class OutputCase(Case):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def obeys_the_rules(self, run):
        """Besides the classic blocks there are only xhpl's own lines, which fool no parser."""
        blocks = [pattern(BANNER), ANY_PARAMETERS, *map(pattern, (FAILED, PASSED, RESULT))]
        blocks.append(re.sub(r"(\\ )+0", lambda _: r" +\d+", pattern(summary())))
        lines = (re.sub("|".join(blocks), "", run.out) + run.err).split("\n")[:-1]
        self.assertTrue(lines, run)
        for line in lines:
            self.assertRegex(line, r"\Axhpl: [^\x00-\x1f\x7f]+\Z")
            self.assertEqual([word for word in FORBIDDEN if word in line], [], line)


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


def documented_keys():
    """For each record of docs/json.md, its keys as paths."""
    records = {}
    for section in (SOURCE / "docs/json.md").read_text().split("\n## ")[1:]:
        keys = records[section.split("\n")[0]] = set()
        for paths, meaning in re.findall(r"(?m)^\| (`.*?) \| (.*) \|$", section):
            for path in re.findall("`(.*?)`", paths):
                names = re.findall(r"`(\w+)`", meaning) if "*" in path else [""]
                keys.update(path.replace("*", name) for name in names)
    return records


def paths_in(value, path=""):
    if isinstance(value, dict) and set(value) != {"name", "pci", "uuid"}:
        return {found for k, v in value.items() for found in paths_in(v, f"{path}.{k}".lstrip("."))}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return {found.removesuffix("[]") for v in value for found in paths_in(v, f"{path}[]")}
    return {path}


def strict_records(data):
    def refuse(word):
        raise ValueError(f"{word} is not JSON")

    return [json.loads(line, parse_constant=refuse) for line in data.decode().split("\n")[:-1]]


def can_name_the_host():
    command = ["unshare", "--user", "--map-root-user", "--uts", "true"]
    return shutil.which("unshare") and subprocess.run(command, capture_output=True).returncode == 0


class Json(OutputCase):
    @needs_fake
    def test_the_keys_are_those_of_the_docs(self):
        runs = [
            on_fake("-N", "64,2000000", "--compare"),
            on_fake("-N", "64", "--dry-run"),
            on_fake("-N", "64", "--each", "rank", "--repeat", "2"),
            on_fake("-N", "64", "--probe", "--duration", "0.01", ranks=4),
            on_fake("-N", "600", "-NB", "64", "--verify-updates", env={"FAKECUDA_IDLE_AFTER": 40}),
        ]
        written = {}
        for run in runs:
            for record in strict_records((run.folder / "run.json").read_bytes()):
                self.assertEqual(record.pop("schema"), 1)
                written.setdefault(record.pop("record"), set()).update(paths_in(record))
        documented = documented_keys()
        self.assertEqual(set(written), set(documented))
        # These depend on how xhpl was built, or on flags that have tests of their own.
        optional = r"gpus\[\]|libraries\.nccl|routes\.emulated|emulation_declined"
        for kind, keys in documented.items():
            self.assertEqual(written[kind] - keys, set(), kind)
            unseen = [key for key in keys - written[kind] if not re.match(optional, key)]
            self.assertEqual(unseen, [], kind)

    def test_a_run_from_start_to_summary(self):
        before = time.time()
        run = solve("--backend", "cpu", text=dat(n=[100, 2000000]), env={"TZ": "EAST-9"})
        first, plan, test, _, last = strict_records((run.folder / "run.json").read_bytes())
        self.assertEqual(first["command"], [str(XHPL), "--json", "run.json", "--backend", "cpu"])
        self.assertEqual(first["ranks"][0]["host"], os.uname().nodename)
        self.assertEqual((plan["input"], test["math"], test["reason"]), ("HPL.dat", "native", None))
        start, end = (datetime.strptime(test[k], "%Y-%m-%dT%H:%M:%S.%fZ") for k in ("start", "end"))
        self.assertLessEqual(start, end)
        self.assertAlmostEqual(start.replace(tzinfo=timezone.utc).timestamp(), before, delta=600)
        counts = {"tests": 2, "passed": 1, "failed": 0, "unchecked": 0, "skipped": 1}
        self.assertEqual(last, {"schema": 1, "record": "summary", **counts, "exit_status": 3})

    def test_runs_append_even_after_half_a_line(self):
        path = self.folder / "all.json"
        path.write_text('{"schema": 1, "rec')
        for n in ("10", "20"):
            self.exits(solve("-N", n, "--json", path), 0)
        half, rest = path.read_bytes().split(b"\n", 1)
        self.assertEqual(half, b'{"schema": 1, "rec')
        kinds = [record["record"] for record in strict_records(rest)]
        self.assertEqual(kinds, ["run", "plan", "test", "summary"] * 2)

    def test_an_awkward_file_name(self):
        path = bytes(self.folder) + b"/" + AWKWARD
        Path(os.fsdecode(path)).write_text(dat())
        run = solve(path)
        first, plan, *_ = strict_records((run.folder / "run.json").read_bytes())
        self.assertEqual(plan["input"], f"{self.folder}/{AWKWARD_AS_JSON}")
        self.assertEqual(first["command"][-1], plan["input"])
        self.obeys_the_rules(run)

    @unittest.skipUnless(can_name_the_host(), "no UTS namespace")
    def test_an_awkward_host_name(self):
        script = "import os, socket, sys; socket.sethostname(%r); os.execvp('env', sys.argv[1:])"
        prefix = ["unshare", "--user", "--map-root-user", "--uts", sys.executable, "-c"]
        run = solve("-N", "9", "--each", "node", prefix=[*prefix, script % (b"WR" + AWKWARD)])
        self.exits(run, 0)
        records = {r["record"]: r for r in strict_records((run.folder / "run.json").read_bytes())}
        self.assertEqual(records["run"]["ranks"][0]["host"], "WR" + AWKWARD_AS_JSON)
        self.assertEqual(records["screen"]["groups"][0]["host"], "WR" + AWKWARD_AS_JSON)
        self.obeys_the_rules(run)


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


def wait_until(condition, run):
    deadline = time.monotonic() + 120
    while not condition():
        if run.process.poll() is not None or time.monotonic() > deadline:
            raise AssertionError(f"it never happened: {run}")
        time.sleep(0.02)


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


@needs_fake
class Compare(OutputCase):
    def test_each_test_runs_on_both_sides(self):
        run = solve("--compare", "-N", "100,257", program=FAKE)
        self.passes(run, 4, norms=plain_norms)
        self.assertRegex(run.out, whole_log(*[PASSED] * 4, passed=4))
        self.assertEqual(len(run.records("compare")), 2)
        for gpu, cpu, both in zip(run.tests[::2], run.tests[1::2], run.records("compare")):
            self.ran_on(gpu, "device")
            self.ran_on(cpu, "cpu")
            self.assertLess(cpu["nb"], gpu["nb"])
            self.assertAlmostEqual(both["speedup"], cpu["seconds"] / gpu["seconds"])
            self.assertTrue(both["agree"] and both["difference"] < 1e-9, both)
            self.assertRegex(run.out, rf"compare n={gpu['n']} .* speedup={both['speedup']:.2f} ")

    def test_a_given_block_size_holds_for_both(self):
        run = solve("--compare", text=dat(nb=[24], q=[2]), program=FAKE, ranks=2)
        self.passes(run, 2)
        self.assertEqual([test["nb"] for test in run.tests], [24, 24])

    def test_a_wrong_answer_has_no_speed_up(self):
        env = {"FAKECUDA_IDLE_AFTER": 40}
        run = solve("--compare", "-N", "600", "-NB", "64", program=FAKE, env=env)
        self.exits(run, 2, "agree=no")
        self.assertEqual([test["verdict"] for test in run.tests], ["failed", "passed"])
        self.assertIsNone(run.records("compare")[0]["speedup"])

    def test_without_a_gpu_it_refuses(self):
        run = solve("--compare", "-N", "9", program=FAKE, env={"FAKECUDA_DEVICES": 0})
        self.exits(run, 4, "has no GPU")

    def test_a_rank_bound_to_one_core_is_warned(self):
        cpus = os.sched_getaffinity(0)
        siblings = Path(f"/sys/devices/system/cpu/cpu{min(cpus)}/topology/thread_siblings_list")
        if len(cpus) <= len(re.findall(r"\d+", siblings.read_text())):
            self.skipTest("one core")
        run = solve("--compare", "-N", "9", program=FAKE, prefix=["taskset", "-c", str(min(cpus))])
        self.exits(run, 0, r"warning: the launcher has bound .* cores=1 of .*--bind-to none")


class Information(Case):
    def ask(self, flag):
        """As on a login node, where MPI cannot start."""
        env = {**ENVIRONMENT, "OMPI_MCA_pml": "absent"}
        done = subprocess.run([XHPL, flag], env=env, capture_output=True, text=True, timeout=120)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout

    def test_help(self):
        text = self.ask("--help")
        self.assertEqual(self.ask("-h"), text)
        self.assertRegex(
            text, r"(?s)\AUsage: .*xhpl \[options\] \[FILE\].*HPL_BACKEND.*Exit status"
        )
        self.assertLessEqual(max(map(len, text.split("\n"))), 100)

    def test_version(self):
        (record,) = solve("-N", "9", "--dry-run", "--backend", "cpu").records("run")
        first, *rest = self.ask("--version").splitlines()
        self.assertEqual(first, f"xhpl (hpl-cublas) {record['version']}")
        versions = dict(line.split(None, 1) for line in rest)
        self.assertLessEqual({"mpi", "blas", "gpu"}, set(versions))
        self.assertEqual(versions["mpi"], record["libraries"]["mpi"])
