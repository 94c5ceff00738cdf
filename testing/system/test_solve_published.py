"""Large solves give the published norms."""

from harness import GRIDS, dat, needs_gpu, published_norms
from solve_case import Cpu, Gpu


class Large:
    def test_published_norms_on_four_grids(self):
        orders = [n for n in published_norms() if n <= 5000]
        run = self.run_here(text=dat(n=orders, nb=[192], **GRIDS), ranks=4)
        self.passes(run, 4 * len(orders), self.placement, published_norms().get)


class OnTheCpu(Large, Cpu):
    pass


@needs_gpu
class OnTheGpu(Large, Gpu):
    pass
