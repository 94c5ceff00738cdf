"""Pivots are LAPACK's, and no column can make one go wild. See inspect.c."""

import subprocess
import unittest

from harness import BUILD, ENVIRONMENT, Case, built_with, launch, needs_fake, needs_gpu


class Pivots:
    def expect(self, p, q, what, line):
        command = launch([self.backend, p, q, what], ranks=p * q, program=BUILD / self.program)
        done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=200)
        expected = [f"{line} gpu={int(self.backend == 'gpu')}"] * 3
        self.assertEqual((done.returncode, done.stdout.splitlines()), (0, expected), done.stderr)

    @unittest.skipUnless(built_with("DGETRF_"), "the BLAS library has no LAPACK")
    def test_pivots_and_u_are_lapacks(self):
        for p, q in ((1, 1), (2, 1), (3, 1), (2, 2)):
            self.expect(p, q, "pivots", "differences=0 right=1 zero_pivot=-1")

    def test_nan_infinity_and_a_zero_column(self):
        for p in (1, 2):
            self.expect(p, 1, "nan", "differences=0 right=0 zero_pivot=-1")
            self.expect(p, 1, "inf", "differences=0 right=0 zero_pivot=-1")
            self.expect(p, 1, "0", "differences=0 right=0 zero_pivot=37")


class OnTheCpu(Pivots, Case):
    program, backend = "inspect", "cpu"


@needs_fake
class OverTheStandIn(Pivots, Case):
    program, backend = "inspect-fake", "gpu"


@needs_gpu
class OnTheGpu(Pivots, Case):
    program, backend = "inspect", "gpu"
