"""Whole solves give the right answer: on the CPU, over the stand-in for CUDA, and on a real GPU."""

from harness import GRIDS, dat, needs_fake, needs_gpu, plain_norms
from solve_case import Cpu, Gpu, StandIn


class Everywhere:
    """What must hold wherever the matrix lives."""

    def test_norms_on_four_grids(self):
        run = self.run_here(text=dat(n=[2, 5, 64, 100, 257], nb=[16, 61], **GRIDS), ranks=4)
        self.passes(run, 40, self.placement, plain_norms)

    def test_tiny_orders_and_ranks_that_own_nothing(self):
        text = dat(n=[0, 1, 2, 7, 8, 9], nb=[1, 8, 2147483647], depth=[0, 2], p=[1, 2], q=[1, 2])
        run = self.run_here(text=text, ranks=5)
        self.passes(run, 72, self.placement, plain_norms)
        self.assertEqual({t["n"] for t in run.tests}, {0, 1, 2, 7, 8, 9})

    def test_odd_sizes_without_alignment(self):
        for align, u in ((1, 0), (3, 1)):
            text = dat(n=[257], nb=[33, 129], align=align, u=u, p=[1, 2], q=[1, 1])
            self.passes(self.run_here(text=text, ranks=2), 4, self.placement, plain_norms)

    def test_sizes_that_have_broken_other_ports(self):
        for n, nb in ((1890, [768]), (2560, [2560]), (2600, [513, 1152, 3000])):
            self.passes(self.run_here(text=dat(n=[n], nb=nb)), len(nb), self.placement)

    def test_a_grid_that_comes_back_after_a_smaller_one(self):
        run = self.run_here("--timeout", 60, text=dat(p=[1, 1, 1], q=[2, 1, 2]), ranks=2)
        self.passes(run, 3, self.placement, plain_norms)

    def test_wide_blocks_whose_last_steps_are_narrowed(self):
        run = self.run_here(text=dat(n=[2201], nb=[1024], p=[1, 1, 2], q=[1, 2, 1]), ranks=2)
        self.passes(run, 3, self.placement)

    def test_the_exchanging_path_on_one_rank(self):
        run = self.run_here("--force-exchange", text=dat(n=[257], nb=[7, 40], rfact=[0, 1, 2]))
        self.passes(run, 6, self.placement, plain_norms)

    def test_a_solve_repeats_bit_for_bit(self):
        run = self.run_here(text=dat(n=[300, 300, 300], nb=[48], p=[1, 2], q=[1, 2]), ranks=4)
        self.passes(run, 6, self.placement)
        for tests in (run.tests[:3], run.tests[3:]):
            self.assertEqual(len({t["fingerprint"] for t in tests}), 1)


class OnTheCpu(Everywhere, Cpu):
    pass


@needs_fake
class OverTheStandIn(Everywhere, StandIn):
    def test_a_panel_too_tall_for_the_fused_leaf(self):
        run = self.run_here(text=dat(n=[257], nb=[40]), env={"FAKECUDA_LEAF_ROWS": 150})
        self.passes(run, 1, "device", plain_norms)


@needs_gpu
class OnTheGpu(Everywhere, Gpu):
    pass
