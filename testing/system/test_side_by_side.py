"""Grids on one real GPU, where MPS lets the ranks run at the same time as on a node."""

import contextlib
import subprocess
import sys
import unittest

from grid_case import needs_nccl
from harness import (
    BUILD,
    ENVIRONMENT,
    SOURCE,
    Case,
    Run,
    built_with,
    dat,
    launch,
    needs_gpu,
    on_nodes,
    plain_norms,
    published_norms,
)

sys.path.insert(0, str(SOURCE / "testing/bench"))
from launching import MPS_CONTROL, mps_daemon  # noqa: E402

GRIDS = {"p": [2, 3, 4], "q": [2, 2, 1]}


def two_nodes_over_nccl(ranks):
    """Every process column has both kinds of link. NCCL takes ranks on one GPU for other hosts."""
    how = on_nodes(*[0, 1, 1, 1, 0, 0][:ranks])
    for rank, env in how["rank_env"].items():
        env.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE=1)
    return how


@needs_gpu
@unittest.skipUnless(MPS_CONTROL, "no MPS")
class UnderMps(Case):
    def setUp(self):
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        self.env = stack.enter_context(mps_daemon())

    def solve(self, *args, **how):
        return Run("--placement", "device", "--timeout", 60, *args, env=self.env, **how)

    def test_the_norms_and_the_bits_are_the_same_on_every_path(self):
        known = {257: plain_norms(257)}
        known.update({n: norms for n, norms in published_norms().items() if 1000 <= n <= 5000})
        text = dat(n=list(known), nb=[192], **GRIDS)
        # cuBLAS's bits follow a rank's part of the card, which two made-up nodes cut differently.
        layouts = [("peer", {"ranks": 6})]
        layouts += [("peer+nccl", two_nodes_over_nccl(6))] * built_with("NCCL")
        for best, how in layouts:
            found = []
            for name, flags in (best, []), ("staged", ["--transport", "staged"]):
                run = self.solve(*flags, text=text, **how)
                self.passes(run, 3 * len(known), "device", known.get)
                self.assertEqual(run.tests[0]["transport"], name)
                found.append([test["fingerprint"] for test in run.tests])
            self.assertEqual(*found, best)

    def inspect(self, what, line, name, **how):
        env = {**self.env, "INSPECT_TRANSPORT": "staged" if name == "staged" else "auto"}
        command = launch(["gpu", 4, 1, what], program=BUILD / "inspect", env=env, **how)
        done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=200)
        expected = [f"transport={name}", *[f"{line} gpu=1"] * 3]
        self.assertEqual((done.returncode, done.stdout.splitlines()), (0, expected), done.stderr)

    @needs_nccl
    @unittest.skipUnless(built_with("DGETRF_"), "the BLAS library has no LAPACK")
    def test_the_pivots_are_lapacks_on_every_path(self):
        line = "differences=0 right=1 zero_pivot=-1"
        self.inspect("pivots", line, "peer", ranks=4)
        self.inspect("pivots", line, "staged", ranks=4)
        self.inspect("pivots", line, "peer+nccl", **two_nodes_over_nccl(4))

    def test_nan_and_a_zero_column(self):
        self.inspect("nan", "differences=0 right=0 zero_pivot=-1", "peer", ranks=4)
        self.inspect("0", "differences=0 right=0 zero_pivot=37", "staged", ranks=4)

    def test_twenty_verified_rounds_on_eight_ranks_are_identical(self):
        run = self.solve(
            "--repeat", 20, "--verify-updates", text=dat(n=[6001], nb=[512], p=[2], q=[4]), ranks=8
        )
        self.passes(run, 20, "device")
        self.assertEqual(len({test["fingerprint"] for test in run.tests}), 1)

    def test_the_shared_solve_for_u_holds_its_checksums_and_repeats(self):
        """Only peer links share it. Each of three rows would else spend NB N^2 / 2 flops."""
        flags = "--math", "emulated", "--gpu-threshold", 0, "--verify-updates", "--repeat", 3
        text = dat(n=[5001], nb=[512], p=[3], q=[1])
        flops = {}
        for transport in "peer", "staged":
            run = self.solve(*flags, "--transport", transport, text=text, ranks=3)
            self.passes(run, 3)
            self.assertGreater(run.tests[0]["routes"]["emulated"]["flops"], 0)
            self.assertEqual(len({test["fingerprint"] for test in run.tests}), 1)
            flops[transport] = sum(route["flops"] for route in run.tests[0]["routes"].values())
        self.assertGreater(flops["staged"] - flops["peer"], 0.5 * 512 * 5001**2)

    def test_ranks_whose_leaves_are_of_different_widths(self):
        """On 16 multiprocessors a leaf narrows above 12288 rows, which here one rank has."""
        run = self.solve(text=dat(n=[26000], nb=[2048], p=[2], q=[4]), ranks=8)
        self.passes(run, 1, "device")
