"""How long a run is projected to take, and who is told."""

import signal
import time

from harness import FAKE, Case, Run, dat, needs_fake, wait_until
from input_case import IN_8_GB, dry
from machine_case import MachineCase, accept, needs_sensors
from output_case import OutputCase
from test_launchers import findings

LOGIN_NODE = {"CUDA_VISIBLE_DEVICES": ""}


def on_login_node(*args, **how):
    return dry("--gpu-memory", "79G", *args, env=LOGIN_NODE, **how)


def total_of(run):
    return run.records("total")[0]["projected_seconds"]


class Projections(OutputCase):
    def test_a_login_node_projects_an_h100s_time(self):
        """testing/unit/test_runtime.c has the other measurements."""
        (size,) = on_login_node("-N", 98304).records("memory")
        self.assertAlmostEqual(size["projected_seconds"], 11.5, delta=0.5)

    def test_a_login_node_projects_for_the_card_of_a_profile(self):
        """An A100's DGEMM gives 17 to 19 TFLOP/s."""
        run = dry("--gpu-memory", "79G", "-N", 98304, env={**LOGIN_NODE, "HPL_GPU_PROFILE": "a100"})
        self.exits(run, 0, "assuming GPUs of the model a100")
        self.assertAlmostEqual(total_of(run) / 33, 1, delta=0.2)

    def test_the_total_has_every_variant_and_round_that_fits(self):
        text = dat(n=[40000, 2000000], nb=[1024], bcast=[0, 1, 2])
        run = on_login_node("--repeat", 5, text=text)
        solve, misfit = (size["projected_seconds"] for size in run.records("memory"))
        self.assertIsNone(misfit)
        self.assertAlmostEqual(total_of(run), 15 * solve)
        self.obeys_the_rules(run)


class Warnings(Case):
    def test_a_test_that_would_outlast_the_job(self):
        def run_with(left, *args):
            env = {"SLURM_JOB_ID": 41, "SLURM_JOB_END_TIME": left and int(time.time() + left)}
            run = Run("--backend", "cpu", *args, ranks=0, env=env, wait=False)
            wait_until(lambda: run.tests or run.records("summary"), run)
            run.process.send_signal(signal.SIGTERM)
            return run.wait()

        run = run_with(1000, "-N", "200,201", "--duration", "1h")
        self.assertEqual(run.records("run")[0]["job_id"], "41")
        self.assertEqual([round(f["measured"]) for f in findings(run, "time_limit")], [7200, 3600])
        self.assertLess(run.out.rindex("the job's time limit"), run.out.index("T/V  "))
        for left in 1000, "":
            self.assertEqual(findings(run_with(left, "-N", 200), "time_limit"), [])

    @needs_fake
    def test_a_solve_that_turns_out_too_slow_for_the_job(self):
        """The formula takes the stand-in for an H100, and so expects milliseconds."""
        env = {"SLURM_JOB_END_TIME": int(time.time() + 6), "FAKECUDA_MEMORY": 2 << 30}
        run = Run("-N", 9000, "-NB", 16, ranks=0, program=FAKE, env=env, wait=False)
        self.addCleanup(run.wait)
        self.addCleanup(run.process.kill)
        wait_until(lambda: "at its pace so far, this solve will probably not end" in run.out, run)
        self.assertEqual(run.tests, [])

    @needs_fake
    def test_auto_says_that_it_will_take_long(self):
        env = {"HPL_GPU_PROFILE": "t4", "FAKECUDA_MEMORY": 200 * 10**9}
        run = Run("--auto", ranks=0, program=FAKE, env=env, prefix=IN_8_GB, wait=False)
        self.addCleanup(run.wait)
        self.addCleanup(run.process.kill)
        wait_until(lambda: "--auto chose" in run.out, run)
        self.assertRegex(run.out, r"note: --auto chose n=\d+, .* projected_seconds=\d{4};")


class AcceptancePlans(MachineCase):
    def test_the_h200s_short_test_took_66_seconds(self):
        run = on_login_node("--accept", "--duration", "30s")
        self.exits(run, 0, "stage=burn_in needed=yes", "stage=links needed=no")
        self.assertAlmostEqual(total_of(run) / 66, 1, delta=0.15)
        self.assertNotIn("accepted", run.out)
        self.assertEqual(run.records("acceptance"), [])

    def test_a_cluster_from_a_login_node(self):
        run = on_login_node("--accept", "-P", 8, "-Q", 16, "--expect-gpus", 8)
        self.exits(run, 0)
        grids = [(size["p"], size["q"]) for size in run.records("memory")]
        self.assertEqual(grids, [(1, 1), (1, 1), (2, 4), (8, 16), (1, 1)])

    @needs_fake
    @needs_sensors
    def test_the_plan_is_what_the_test_then_does(self):
        planned, done = accept("--dry-run"), accept("--duration", 1, env={"SLURM_JOB_END_TIME": 1})
        self.drains(planned, 0, [])
        self.assertEqual({f["kind"] for f in self.drains(done, 0, [])}, {"time_limit"})
        stages = done.records("acceptance")[0]["stages"]
        self.assertEqual(
            [(stage["name"], stage["needed"]) for stage in planned.records("planned_stage")],
            [(stage["name"], stage["verdict"] != "not_needed") for stage in stages],
        )
        shapes = [
            [[record[key] for key in ("n", "nb", "p", "q")] for record in records]
            for records in (planned.records("memory"), [t for t in done.tests if t["round"] == 1])
        ]
        self.assertEqual(*shapes)
