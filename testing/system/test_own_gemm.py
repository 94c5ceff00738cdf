"""Our own DGEMM under the solver: --gemm, what the run says of it, and how it makes way."""

import re
import subprocess

from harness import (
    BUILD,
    ENVIRONMENT,
    FAKE,
    GRIDS,
    XHPL,
    Case,
    Run,
    dat,
    needs_fake,
    needs_gpu,
    plain_norms,
)


def yield_depths(run):
    return set(map(int, re.findall(r"yields at (\d+)", run.read("trace")))) - {0}


class Solves:
    def solve(self, *args, **how):
        return Run(*args, program=self.program, **how)

    def test_every_grid_and_storage_order(self):
        for l1, u in (0, 0), (1, 1):
            text = dat(n=[257], nb=[32, 100], l1=l1, u=u, **GRIDS)
            run = self.solve("--gemm", "own", text=text, ranks=4)
            if "needs a Hopper GPU" in run.err:
                self.skipTest("this GPU has no DGEMM of ours")
            self.passes(run, 8, "device", plain_norms)
            for test in run.tests:
                device = test["routes"]["device"]["flops"]
                self.assertTrue(device / 2 < test["own_gemm"]["flops"] < device, test)
            self.assertEqual(run.out.count("xhpl: own_gemm_flops="), 8)

    def test_a_look_ahead_that_takes_more_than_an_odd_panel(self):
        for ranks, placement in (2, "device"), (1, "split"):
            text = dat(n=[3100], nb=[233], q=[ranks], depth=[1])
            run = self.solve("--placement", placement, text=text, ranks=ranks)
            self.passes(run, 1, placement)


@needs_gpu
class OnTheGpu(Solves, Case):
    program = XHPL


@needs_fake
class OnTheStandIn(Solves, Case):
    program = FAKE

    def traced(self, *args, **how):
        trace = {0: {"FAKECUDA_TRACE": "trace"}}
        run = self.solve(
            "-N", 300, "-NB", 64, "--placement", "device", *args, rank_env=trace, **how
        )
        self.passes(run, 1, "device")
        return run

    def test_a_flag_or_a_variable_turns_it_off(self):
        for run in (
            self.traced("--gemm", "cublas", env={"HPL_GPU_GEMM": "own"}),
            self.traced(env={"HPL_GPU_GEMM": "cublas"}),
        ):
            self.assertEqual(run.tests[0]["own_gemm"], {"calls": 0, "flops": 0})
            self.assertNotIn("own_gemm", run.out + run.read("trace"))

    def test_it_takes_the_large_products_unasked(self):
        """Panels this tall are rehearsed, which must leave the count of panels right."""
        env = {
            "FAKECUDA_OWN_GEMM_WAITS": 1,
            "FAKECUDA_MISSING": "libcuda.",
            "FAKECUDA_SCHEDULE": "now",
        }
        run = self.solve("-N", 4608, "-NB", 128, env=env)
        self.passes(run, 1, "device")
        self.assertGreater(run.tests[0]["own_gemm"]["calls"], 0)

    def test_an_odd_block_size_loses_only_edges_to_cublas(self):
        def share(nb):
            test = self.solve("-N", 1200, "-NB", nb, "--gemm", "own", "--placement", "device")
            self.passes(test, 1, "device")
            return test.tests[0]["own_gemm"]["flops"] / test.tests[0]["routes"]["device"]["flops"]

        self.assertGreater(share(65), 0.85 * share(64))

    def test_other_cards_use_cublas_and_refuse_to_pretend(self):
        older = {"FAKECUDA_HOPPER": 0}
        self.assertNotIn("launch_own_gemm", self.traced(env=older).read("trace"))
        self.exits(self.solve("-N", 100, "--gemm", "own", env=older), 4, "needs a Hopper GPU")
        self.exits(self.solve("-N", 100, "--gemm", "own", "--backend", "cpu"), 1, "--gemm own")

    def test_the_self_test_catches_it_computing_nothing(self):
        idle = {"FAKECUDA_OWN_GEMM_IDLE": 1}
        self.exits(self.solve("-N", 100, env=idle), 4, "self-test: .* our own DGEMM")
        self.traced("--gemm", "cublas", env=idle)

    def test_it_reserves_sms_and_yields_only_where_ranks_talk(self):
        whole = {
            "FAKECUDA_MISSING": "libcuda.",
            "FAKECUDA_DEVICES": 2,
        }  # or short panels get a part
        for ranks, rooms in (1, ["least_spare", "swap_spare"]), (2, ["least_spare"]):
            run = self.traced("--gemm", "own", ranks=ranks, env=whole)
            trace, tuning = run.read("trace"), run.records("run")[0]["tuning"]
            reserved = set(map(int, re.findall(r"own_gemm reserves (\d+)", trace))) - {0}
            self.assertEqual(reserved, {tuning[room] for room in rooms})
            self.assertEqual(yield_depths(run), {tuning["turn_depth"]} if ranks > 1 else set())

    def test_the_sparing_can_end_while_the_update_runs(self):
        """Here an update that has to end first never does."""
        env = {"FAKECUDA_OWN_GEMM_WAITS": 1, "FAKECUDA_MISSING": "libcuda.", "FAKECUDA_DEVICES": 4}
        own = "--gemm", "own", "--timeout", 100
        text = dat(n=[257], nb=[16], depth=[0, 1, 2, 3], **GRIDS)
        self.passes(self.solve(*own, text=text, ranks=4, env=env), 16, "device")
        split = "--placement", "split", "--gpu-memory", "2M"
        self.passes(self.solve(*own, *split, "-N", 600, "-NB", 32, env=env), 1, "split")

    def test_exchanges_beside_the_look_ahead_change_no_bit(self):
        """With cuBLAS they take their turn in the update's queue."""
        shape = "-N", 600, "-NB", 32, "--placement", "device", "--verify-updates"
        runs = [self.solve(*shape, "--gemm", "cublas")] + [
            self.solve(*shape, env={"FAKECUDA_SCHEDULE": schedule})
            for schedule in ("late", "now", "1", "2")
        ]
        for run in runs:
            self.passes(run, 1, "device")
        self.assertEqual(len({run.tests[0]["fingerprint"] for run in runs}), 1)

    def test_a_misspelt_variable_is_refused(self):
        wrong = {"HPL_GPU_GEMM": "off"}
        message = r'HPL_GPU_GEMM: expected auto\|own\|cublas, found "off"'
        self.exits(self.solve("-N", 100, env=wrong), 1, message)
        done = subprocess.run(
            [BUILD / "test-blas-fake"], env={**ENVIRONMENT, **wrong}, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, message)
