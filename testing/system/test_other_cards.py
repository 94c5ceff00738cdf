"""Other models' tuning and engines, with the kernels that only older cards take, on this GPU."""

import contextlib
import os
import sys

from harness import (
    BUILD,
    FAKE,
    SOURCE,
    Case,
    Run,
    dat,
    make,
    needs_fake,
    needs_gpu,
    published_norms,
)

sys.path.insert(0, str(SOURCE / "testing/bench"))
from launching import MPS_CONTROL, mps_daemon  # noqa: E402

PROFILES = ("a100", "v100", "l40s")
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

    def has_reference_norms(self, side, env=None):
        known = {n: norms for n, norms in published_norms().items() if n in self.orders}
        text = dat(n=self.orders, nb=[64], p=[side], q=[side])
        for profile in PROFILES:
            run = self.under(profile, "--placement", "device", text=text, ranks=side**2, env=env)
            self.passes(run, len(self.orders), "device", known.__getitem__)

    def test_the_reference_norms_on_one_rank(self):
        self.has_reference_norms(1)

    def test_the_reference_norms_on_four_ranks(self):
        with self.side_by_side() as env:
            self.has_reference_norms(2, env)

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

    def setUp(self):
        make(self.program.name)

    @property
    def alone(self):
        """--accept takes all the memory, and another file's MPS daemon may be holding the card."""
        return self.id().endswith(("acceptance_test", "on_four_ranks"))

    def side_by_side(self):
        return mps_daemon() if MPS_CONTROL else super().side_by_side()
