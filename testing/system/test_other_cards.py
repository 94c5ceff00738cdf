"""Other models' tuning and engines, and the kernels that only older cards take, on this GPU."""

import contextlib
import os
import subprocess
import sys

from harness import (
    BUILD,
    ENVIRONMENT,
    FAKE,
    SOURCE,
    Case,
    Run,
    dat,
    needs_fake,
    needs_gpu,
    published_norms,
)

sys.path.insert(0, str(SOURCE / "testing/bench"))
from launching import MPS_CONTROL, mps_daemon  # noqa: E402

PROFILES = ("a100", "v100", "l40s")
UNITS = "hardware", "kernels", "leaves", "mixed", "residues"
UNIT_TESTS = [f"test-{name}-portable" for name in UNITS]
FIRST_GPU = {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]}
# So small and so loose that no speed is judged.
ACCEPT = ["--accept", "--duration", 0.5, "--max-drift", 1, "--no-telemetry"]


class Profiles:
    def side_by_side(self):
        return contextlib.nullcontext({})

    def under(self, profile, *args, env=None, **how):
        env = {"HPL_GPU_PROFILE": profile, **FIRST_GPU, **(env or {})}
        run = Run("--timeout", 120, *args, program=self.program, env=env, **how)
        self.assertEqual([r["ranks"][0]["profile"] for r in run.records("run")], [profile], run)
        return run

    def test_the_reference_norms_on_one_rank_and_on_four(self):
        known = {n: norms for n, norms in published_norms().items() if n in self.orders}
        for side, context in (1, contextlib.nullcontext({})), (2, self.side_by_side()):
            text = dat(n=self.orders, nb=[64], p=[side], q=[side])
            with context as env:
                for profile in PROFILES:
                    run = self.under(
                        profile, "--placement", "device", text=text, ranks=side**2, env=env
                    )
                    self.passes(run, len(self.orders), "device", known.__getitem__)

    def test_mixed_precision_and_emulation(self):
        size = ["-N", self.orders[-1], "-NB", 256, "--placement", "device"]
        for profile in PROFILES:
            self.passes(self.under(profile, "--mxp", *size), 1)
        for profile in "a100", "l40s":
            run = self.under(profile, "--math", "emulated", "--gpu-threshold", 0, *size)
            self.passes(run, 1, norms=published_norms().get)
            self.assertGreater(run.tests[0]["routes"]["emulated"]["flops"], 0)

    def test_a_short_acceptance_test(self):
        for profile in PROFILES:
            run = self.under(profile, *ACCEPT, "-N", self.orders[0])
            self.exits(run, 0, "accepted=yes")
            (covered,) = run.records("coverage")[0]["ranks"]
            self.assertEqual(covered["multiprocessors_share"], 1)


@needs_fake
class OnTheStandIn(Profiles, Case):
    program, orders = FAKE, [64, 257]


@needs_gpu
class OnTheGpu(Profiles, Case):
    program, orders = BUILD / "xhpl-portable", [1000, 2560]
    alone = True  # --accept takes all the memory

    def setUp(self):
        make = ["make", "-s", f"-j{os.cpu_count()}", self.program.name, *UNIT_TESTS]
        subprocess.run(make, cwd=BUILD, env={**ENVIRONMENT, "MAKEFLAGS": ""}, check=True)

    def side_by_side(self):
        return mps_daemon() if MPS_CONTROL else super().side_by_side()

    def test_each_kernel_against_its_twin(self):
        for name in UNIT_TESTS:
            done = subprocess.run([BUILD / name], env=ENVIRONMENT, capture_output=True, text=True)
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
            self.assertRegex(done.stdout, r"\nok \d+ - \w+\n")
