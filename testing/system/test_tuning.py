"""--estimate, --tune and --write-input."""

import random
import re

from harness import FAKE, XHPL, Run, dat, meddle, meddler_lines, needs_fake, needs_gpu
from input_case import InputCase, dry
from machine_case import machine

CPU = ["--backend", "cpu"]


def best_of(run):
    (line,) = re.findall(r"(?m)^xhpl: best (.*)", run.out)
    return {key: float(value) for key, value in re.findall(r"(\w+)=(\S+)", line)}


class Estimates(InputCase):
    def estimates(self, run, count):
        self.exits(run, 0)
        self.assertNotRegex(run.out, "PASSED|T/V|End of Tests")
        self.assertEqual((run.tests, len(run.records("estimate"))), ([], count), run)
        for found in run.records("estimate"):
            flops = found["n"] ** 2 * (2 / 3 * found["n"] + 1.5)
            self.assertAlmostEqual(found["gflops"] * found["seconds"], flops / 1e9)
        return run.records("estimate")

    def test_the_steps_timed_do_not_grow_with_n(self):
        def solves_for_u(n):
            env = meddle(log="calls")
            run = Run(*CPU, "--estimate", "-N", n, "-NB", 5, ranks=0, env=env)
            self.estimates(run, 1)
            return sum(m == 5 and n > 5 for m, n, *_ in meddler_lines(run, "calls", "dtrsm"))

        for n in 1000, 2000:  # of 200 and 400 steps
            self.assertIn(solves_for_u(n), range(10, 50))

    def every_way(self, program, *flags, env=None):
        text = dat(n=[1, 50, 333], nb=[4, 19], p=[1, 2, 1, 3], q=[1, 2, 3, 1], depth=[0, 1, 2])
        run = Run("--estimate", *flags, text=text, ranks=4, program=program, env=env)
        return self.estimates(run, 72)

    def test_any_grid_and_depth_on_the_cpu(self):
        self.every_way(XHPL, *CPU)

    @needs_fake
    def test_any_placement_and_schedule_over_the_stand_in(self):
        for flags, schedule in ("--placement device", "late"), ("--placement split", 5):
            env = {"FAKECUDA_DEVICES": 4, "FAKECUDA_SCHEDULE": schedule}
            found = self.every_way(FAKE, *flags.split(), env=env)
            self.assertEqual(found[-1]["placement"], flags.split()[1])

    @needs_gpu
    def test_on_the_gpu(self):
        for flags in "--placement device", "--placement split", "--math emulated":
            self.estimates(Run("--estimate", "-N", 9000, "-NB", 256, *flags.split()), 1)

    @needs_fake
    def test_the_projection_follows_the_simulated_clock(self):
        flags = ["-N", 640, "-NB", 8, "--placement", "device"]
        for nodes in (0,), (0, 0, 1, 1):
            (found,) = self.estimates(machine("--estimate", *flags, nodes=nodes), 1)
            (test,) = machine(*flags, nodes=nodes).tests
            self.assertAlmostEqual(found["seconds"] / test["seconds"], 1, delta=0.05)

    def test_what_does_not_fit_or_go_together_is_said(self):
        self.exits(Run(*CPU, "--estimate", "-N", 2000000, ranks=0), 3, "does not fit")
        self.refuses(Run("--estimate", "--repeat", 2, ranks=0), "--estimate and --tune check no")
        self.refuses(Run("--tune", 1, "-N", "5,6", ranks=0), "--tune works on one N")


@needs_fake
class Tuning(InputCase):
    def tune(self, *args, **how):
        return machine("-N", 200, "--placement", "device", "--tune", *args, **how)

    def test_it_ranks_and_writes_the_fastest(self):
        run = self.tune("1d", "-NB", "8,32", "--write-input", "best.dat")
        self.exits(run, 0, "tune place=1 .* estimates=3")
        tried = run.records("estimate")
        self.assertEqual({(t["p"], t["q"]) for t in tried}, {(2, 2), (1, 4), (4, 1)})
        self.assertEqual({t["variant"][2] for t in tried}, set("012"))
        self.assertIn("node_p=1 node_q=2", run.out)
        rates = [float(r) for r in re.findall(r"place=.* estimated_gflops=(\S+)", run.out)]
        best = best_of(run)
        self.assertEqual((rates, best["nb"]), (sorted(rates, reverse=True), 32))
        self.assertEqual(best["estimated_gflops"], rates[0])
        (flags,) = re.findall(r'wrote .* flags="(.*)"', run.out)
        again = machine(*flags.split(), text=run.read("best.dat"))
        self.passes(again, 1, "device")
        self.plans(again, **{k: [best[k]] for k in ("nb", "p", "q", "depth", "node_p", "node_q")})

    def test_it_keeps_to_what_was_given(self):
        run = self.tune("1d", "-P", 2, text=dat(nb=[16], depth=[2, 0]))
        tried = {(t["nb"], t["p"], t["variant"][2:4]) for t in run.records("estimate")}
        self.assertEqual(tried, {(16, 2, "21"), (16, 2, "01")})

    def test_what_does_not_fit_is_passed_over_with_a_note(self):
        run = self.tune("1d", "-N", 500, "-NB", "256,16", "--gpu-memory", "3M", nodes=(0,))
        self.exits(run, 0, "note: passing over n=500 nb=256 .*does not fit", "best n=500 nb=16 ")

    def test_a_failing_card_leaves_no_winner(self):
        dying = {0: {"FAIL_NAME": "launch_generate", "FAIL_AFTER": 3}}
        run = self.tune("1d", "-NB", "8,16", "--write-input", "out.dat", nodes=(0,), faults=dying)
        self.exits(run, 4, "xhpl: estimate ", "the GPU failed")
        self.assertEqual(("xhpl: best" in run.out, run.read("out.dat")), (False, ""))

    def test_it_stops_on_time(self):
        run = self.tune("1s", "-NB", "8,16")
        self.exits(run, 0, "the search was cut short")
        self.assertEqual(len(run.records("estimate")), 1)


class WrittenInput(InputCase):
    def test_a_seeded_plan_reads_back_the_same(self):
        rng = random.Random(15)
        for _ in range(12):

            def some(low, high):
                return [rng.randint(low, high) for _ in range(rng.randint(1, 3))]

            grids = rng.randint(1, 3)
            text = dat(
                n=some(0, 9999), nb=some(1, 500), pmap=rng.randint(0, 1), p=[2] * grids,
                q=[rng.randint(1, 9) for _ in range(grids)], threshold=rng.uniform(-1, 30),
                pfact=some(0, 2), nbmin=some(1, 9), ndiv=some(2, 5), rfact=some(0, 2),
                bcast=some(0, 5), depth=some(0, 3), swap=rng.randint(0, 2), l1=rng.randint(0, 1),
                swap_threshold=rng.randint(0, 99), u=rng.randint(0, 1), equil=rng.randint(0, 1),
                align=rng.randint(1, 16),
            )  # fmt: skip
            first = dry(*CPU, "--write-input", "out.dat", text=text)
            self.assertEqual(first.read("out.dat").count("\n"), 31)
            self.plans(dry(*CPU, text=first.read("out.dat")), **self.plans(first))

    def test_flags_that_overflow_their_line_are_not_cut_short(self):
        flags = "--placement device --math emulated --mantissa-bits 46 --gemm cublas"
        flags += " --transport staged --gpu-threshold 1.2345678901e+30 --gpu-memory 858993459200"
        flags += " --chunk 41943040 --force-exchange --verify-updates --each node"
        run = dry(*flags.split(), "-N", 50, "--write-input", "out.dat")
        self.exits(run, 0, 'flags=".* --verify-updates"')
        self.assertIn("cannot hold: too many for this line", run.read("out.dat"))

    def test_a_sweep_names_and_writes_its_best(self):
        run = Run(*CPU, "-N", "30,400", "-NB", "1,32", "--write-input", "out.dat", ranks=0)
        fastest = max(run.tests, key=lambda test: test["gflops"])
        self.assertEqual((best_of(run)["n"], best_of(run)["nb"]), (fastest["n"], fastest["nb"]))
        self.plans(dry(text=run.read("out.dat")), n=[fastest["n"]], nb=[fastest["nb"]])

    def test_a_wrong_answer_is_never_the_best(self):
        run = Run(*CPU, "--write-input", "out.dat", text=dat(n=[50, 60], threshold=1e-9), ranks=0)
        self.exits(run, 2, "out.dat was not written")
        self.assertNotIn("xhpl: best", run.out)
        self.assertFalse((run.folder / "out.dat").exists())

    def test_a_good_file_outlasts_a_lone_test_that_fails_and_a_write_that_does(self):
        good = self.new_folder() / "good.dat"
        good.write_text("kept")
        for status, changes in (2, {"threshold": 1e-9}), (3, {"n": [2000000]}):
            run = Run(*CPU, "--write-input", good, text=dat(**changes), ranks=0)
            self.exits(run, status, "good.dat was not written")
        flags = [*CPU, "-N", 50, "--write-input", good, "--json", "/dev/null"]
        limited = ["sh", "-c", '(ulimit -f 0; "$@"; echo "status=$?") 2>&1 | cat', "sh"]
        self.exits(Run(*flags, ranks=0, prefix=limited), 0, "good.dat: File too large", "status=1")
        self.assertEqual((good.read_text(), list(good.parent.iterdir())), ("kept", [good]))

    def test_it_keeps_a_files_mode_and_a_link_to_it(self):
        real = self.new_folder() / "real.dat"
        real.touch(0o640)
        (link := real.with_name("link.dat")).symlink_to(real)
        self.exits(Run(*CPU, "-N", 50, "--write-input", link, ranks=0), 0)
        found = link.is_symlink(), real.stat().st_mode & 0o777, real.read_text().count("\n")
        self.assertEqual(found, (True, 0o640, 31))

    def test_an_unwritable_file_is_an_error_before_the_search(self):
        run = Run(*CPU, "-N", 50, "--tune", "1h", "--write-input", "no/such.dat", ranks=0)
        self.refuses(run, "cannot write the results to no/such.dat")

    def test_it_never_writes_over_other_results(self):
        for name, rival in (
            ("run.json", "the file of --json"),
            ("out", "standard output"),
            ("HPL.out", "the input file's output file"),
        ):
            run = Run(*CPU, "--write-input", name, text=dat(device=8), ranks=0)
            self.refuses(run, f"--write-input {name} is also {rival}")

    def test_a_sweep_without_a_checked_answer_does_not_seem_to_have_written(self):
        run = Run(*CPU, "--write-input", "out.dat", text=dat(n=[50, 60], threshold=-1), ranks=0)
        self.exits(run, 1, "out.dat was not written")

    def test_auto_warns_of_a_sweep_from_the_folders_file(self):
        self.exits(dry("--auto", text=dat(bcast=[0, 1, 2])), 0, "note: .* full_size_tests=3")
