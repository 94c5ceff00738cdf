"""Where the tests of whole solves put the matrix."""

from harness import FAKE, XHPL, Case, Run


class SolveCase(Case):
    def run_here(self, *args, **how):
        return Run(*self.flags, *args, program=self.program, **how)


class Cpu(SolveCase):
    program, flags, placement = XHPL, ["--backend", "cpu"], "cpu"


class StandIn(SolveCase):
    program, flags, placement = FAKE, ["--placement", "device"], "device"


class Gpu(SolveCase):
    program, flags, placement = XHPL, ["--placement", "device"], "device"
