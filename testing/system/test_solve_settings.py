"""Whole solves give the right answer under any settings of HPL.dat."""

import random

from harness import GRIDS, SHARED, built_with, dat, needs_fake, needs_shared, plain_norms
from solve_case import Cpu, StandIn


class Sweeps:
    def test_seeded_sweep_of_all_settings(self):
        rng = random.Random(7)
        grids = [(1, 1), (2, 2), (2, 3), (3, 2), (5, 1), (1, 6), (4, 1), (1, 4), (1, 5), (3, 1)]
        for sweep in range(12):
            p, q = zip(*rng.sample(grids, 3))
            text = dat(
                n=[rng.choice([64, 100, 101])],
                nb=[rng.randint(1, 40), 16],
                pmap=rng.randint(0, 1),
                p=list(p),
                q=list(q),
                pfact=[rng.randint(0, 2)],
                nbmin=[rng.randint(1, 9)],
                ndiv=[rng.randint(2, 5)],
                rfact=[rng.randint(0, 2)],
                bcast=[sweep % 6, 5 - sweep % 6],
                depth=rng.sample([0, 1, 2, 3, 50], 2),
                swap=sweep % 3,
                swap_threshold=20,
                l1=rng.randint(0, 1),
                u=rng.randint(0, 1),
                equil=sweep % 2,
                align=rng.choice([1, 3, 8]),
            )
            flags, how = self.variation(sweep)
            with self.subTest(text=text, flags=flags, how=how):
                run = self.run_here(
                    "--chunk", rng.choice(["512", "4M"]), *flags, text=text, ranks=6, **how
                )
                self.passes(run, 24, self.placement, plain_norms)


class OnTheCpu(Sweeps, Cpu):
    def variation(self, sweep):
        return [], {}

    def test_all_orders_of_a_panel(self):
        text = dat(
            n=[35], nb=[13], pfact=[0, 1, 2], rfact=[0, 1, 2], nbmin=[1, 4], ndiv=[2, 3], **GRIDS
        )
        self.passes(self.run_here(text=text, ranks=4), 144, "cpu", plain_norms)

    @needs_shared
    def test_netlibs_own_input(self):
        run = self.run_here(SHARED / "hpl-dat/netlib-default.dat", ranks=4)
        self.passes(run, 864, "cpu", plain_norms)


@needs_fake
class OverTheStandIn(Sweeps, StandIn):
    def variation(self, sweep):
        """Every transport under three schedules. Only on `staged` do the ranks share a GPU."""
        transport = ["staged", "mpi", "nccl" if built_with("NCCL") else "auto", "peer"][sweep // 3]
        env = {
            "FAKECUDA_AWARE_MPI": int(transport == "mpi"),
            "FAKECUDA_DEVICES": 1 if transport == "staged" else 6,
        }
        env["FAKECUDA_SCHEDULE"] = ["late", "now", sweep][sweep % 3]
        return ["--transport", transport], {"env": env}
