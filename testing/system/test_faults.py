"""No fault of the device or of BLAS ends in a hang, a crash, a quiet move to the CPU or a pass."""

import os
import random

from harness import FAKE, XHPL, Case, Run, dat, meddle, needs_fake


def fake(**settings):
    return {f"FAKECUDA_{key.upper()}": value for key, value in settings.items()}


def on_fake(*args, text=None, **env):
    return Run(*args, text=text or dat(), ranks=0, program=FAKE, env=fake(**env))


class WrongProducts(Case):
    def test_one_wrong_entry_on_one_rank_exits_2(self):
        text = dat(n=[900], nb=[61], p=[2], q=[2])
        routes = [(XHPL, ["--backend", "cpu"])] + [
            (FAKE, ["--placement", "device"])
        ] * FAKE.exists()
        for program, flags in routes:
            for how, message in (("offset", "not under threshold"), ("nan", "NaN")):
                run = Run(
                    *flags, text=text, ranks=4, program=program, rank_env={2: meddle(how, at=3)}
                )
                self.exits(run, 2, r"\.\.\.\.\.\. FAILED", f"the answer is wrong: .*{message}")
                self.assertNotIn("PASSED", run.out)

    def test_so_it_does_without_a_threshold_whichever_rank_errs(self):
        text = dat(n=[900], nb=[61], p=[2], q=[2], threshold=-1)
        for rank in range(4):
            run = Run("--backend", "cpu", text=text, ranks=4, rank_env={rank: meddle("offset")})
            self.exits(run, 2, r"the answer is wrong: .*residual=\S+ .*not under 16")
            self.assertGreater(run.tests[0]["residual"], 16)


@needs_fake
class Devices(Case):
    def test_the_cpu_stands_in_only_for_a_missing_gpu_and_says_why(self):
        run = on_fake(devices=0)
        self.passes(run, 1, "cpu")
        self.assertIn("running on the CPU, because no GPU is visible", run.out)
        self.exits(on_fake("--backend", "gpu", devices=0), 4, "no GPU is visible")
        self.passes(on_fake("--backend", "cpu", missing="libcublas"), 1, "cpu")

    def test_a_gpu_that_cannot_be_used_is_an_error(self):
        cases = [
            ({"fail_name": "cudaGetDeviceCount", "status": 35}, "update the driver"),
            ({"fail_name": "kernels_load", "status": 209}, r"no code for the Fake GPU \(sm_90\)"),
            ({"missing": "libcublas"}, "a GPU is visible, but cuBLAS cannot be loaded"),
            ({"idle_after": 0}, "self-test: entry"),
            ({"math_mode": 8}, "cublasGetMathMode: mode 8"),
        ]
        for env, message in cases:
            run = on_fake(**env)
            self.exits(run, 4, message)
            self.assertEqual((run.err.count("xhpl: "), run.tests), (1, []))

    def test_emulation_switches_are_ignored_and_named(self):
        env = {"CUBLAS_EMULATE_DOUBLE_PRECISION": 1}
        run = Run("--placement", "device", text=dat(), ranks=0, program=FAKE, env=env)
        self.exits(run, 0, "ignoring CUBLAS_EMULATE_DOUBLE", "cublas_math=CUBLAS_DEFAULT_MATH")

    def test_a_card_that_stops_computing_never_passes(self):
        for threshold in (16, -1):
            run = on_fake("--placement", "device", text=dat(threshold=threshold), idle_after=20)
            self.exits(run, 2, "the answer is wrong")
            self.assertEqual(run.tests[0]["verdict"], "failed")
        self.assertIn("the host's own check", run.err)

    def test_results_before_a_failure_are_kept(self):
        run = on_fake(text=dat(n=[10, 1500]), fail_name="launch_generate")
        self.exits(run, 4, "1 tests completed and passed")
        self.assertEqual([t["verdict"] for t in run.tests], ["passed", "failed"])

    def fail_calls_in_turn(self, flags, text, ranks, sample):
        """The first call of each function and a seeded sample; all with XHPL_EXHAUSTIVE set."""
        victim = max(ranks - 2, 0)

        def attempt(**env):
            mine = {victim: fake(trace="trace", **env)}
            return Run(
                *flags,
                text=text,
                ranks=ranks,
                program=FAKE,
                env=fake(schedule="now"),
                rank_env=mine,
            )

        calls = attempt().read("trace").split()
        numbers = range(1, len(calls) + 1)
        if not os.environ.get("XHPL_EXHAUSTIVE"):
            last = dict(zip(calls, numbers))
            first = {calls.index(name) + 1 for name in last}
            numbers = sorted({*first, *random.Random(1).sample([*numbers, *last.values()], sample)})
        fired = 0
        for number in numbers:
            run = attempt(fail=number)
            failed = [line.split()[0] for line in run.read("trace").splitlines() if "fails" in line]
            fired += len(failed)
            for name in failed:
                if name in ("cudaIpcGetMemHandle", "cudaIpcOpenMemHandle"):
                    # A refusal: in the path's trial another takes its place, but not afterwards.
                    in_trial = "warning: path=peer failed" in run.out
                    self.exits(run, *((0,) if in_trial else (4, "cannot share GPU memory")))
                    continue
                operation = (
                    name.replace("_v2", "")
                    .replace("launch_", "")
                    .replace("kernels_load", "kernels")
                )
                self.exits(run, 4, rf"xhpl: error: rank={victim} host=\S+.* {operation}: ")
                self.assertNotIn("backend=cpu", run.out)
        self.assertGreater(fired, 0.9 * len(numbers))

    def test_failing_calls_on_one_rank_of_four(self):
        text = dat(n=[5], nb=[2], p=[2], q=[2])
        self.fail_calls_in_turn(["--placement", "device"], text, 4, 15)

    def test_a_gpu_that_fails_while_its_rank_waits_at_the_start(self):
        """A long wait records an event, to see whether the GPU still answers."""
        rank_env = {0: fake(late=200), 1: fake(fail_name="cudaEventRecord")}
        for transport in "auto", "nccl":
            flags = "-N", 5, "--placement", "device", "--transport", transport
            run = Run(*flags, ranks=2, program=FAKE, env=fake(devices=2), rank_env=rank_env)
            self.exits(run, 4, "error: rank=1 .* the GPU failed earlier: cudaEventRecord: ")
            found = [f for f in run.records("finding") if f["level"] == "fail"]
            self.assertEqual([(f["rank"], len(f["drain"])) for f in found], [(1, 1)], run)

    def test_failing_calls_of_a_rank_alone(self):
        self.fail_calls_in_turn(["--placement", "split"], dat(n=[20], nb=[10]), 0, 15)

    def test_a_leaf_does_not_wait_for_a_relay_that_has_given_up(self):
        """It would spin for five minutes, and the first cudaFree would wait for it."""
        flags = "-N", 40, "-NB", 16, "--placement", "device", "--force-exchange", "--timeout", 20
        trace = on_fake(*flags, schedule="now", trace="t").read("t")
        calls = [line for line in trace.splitlines() if " " not in line]  # the others are remarks
        leaves = [number for number, name in enumerate(calls, 1) if name == "launch_factor_leaf"]
        self.assertGreater(len(leaves), 2)
        for leaf in leaves[:3]:
            run = on_fake(*flags, schedule="now", fail=leaf + 1)
            self.exits(run, 4, "xhpl: error: rank=0 .* cudaEventRecord: ")
            self.assertNotIn("no step has finished", run.err)

    def test_failing_calls_of_the_offload_route(self):
        flags = ["--placement", "host", "--gpu-threshold", "0", "--gpu-memory", "64K"]
        self.fail_calls_in_turn(flags, dat(n=[3], nb=[2]), 0, 15)

    def test_failing_calls_of_the_emulated_route(self):
        flags = ["--math", "emulated", "--gpu-threshold", "0"]
        self.fail_calls_in_turn(flags, dat(n=[3], nb=[2]), 0, 5)

    def test_the_stand_in_notices_a_missing_wait(self):
        """Of a solve's waits some are there only for other paths, but most must matter."""
        flags, text = ["--placement", "device"], dat(n=[64])
        waits = on_fake(*flags, text=text, trace="t").read("t").count("cudaStreamWaitEvent")
        statuses = [on_fake(*flags, text=text, drop_wait=waits - i).status for i in range(12)]
        self.assertGreaterEqual(statuses.count(2), 3, statuses)
        self.exits(
            on_fake(*flags, text=text, drop_wait=waits - statuses.index(2), schedule="now"), 0
        )
