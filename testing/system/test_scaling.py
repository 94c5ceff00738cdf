"""The scaling model sends the bytes that the program sends, and its clocks add up."""

import sys

from harness import FAKE, SOURCE, Case, Run, needs_fake

BENCH = SOURCE / "testing/bench"
sys.path.insert(0, str(BENCH))
import scaling  # noqa: E402
from replay import FREE_NETWORK, Link, Network, Replay  # noqa: E402
from traffic import TOLERANCES, Problem, fold_shape, volumes  # noqa: E402


class Model(Case):
    @needs_fake
    def test_volumes_match_the_counted_traffic(self):
        for problem in scaling.SMALL_PROBLEMS:
            shape = ["-N", problem.n, "-NB", problem.nb, "-P", problem.p, "-Q", problem.q]
            run = Run(*shape, "--placement", "device", program=FAKE, ranks=problem.p * problem.q)
            self.passes(run, 1, "device")
            traffic = scaling.last_test(run.folder / "run.json")["traffic"]
            for kind, formula in volumes(problem).items():
                counted = traffic[kind]["bytes"]
                slack = TOLERANCES[kind] * counted
                self.assertAlmostEqual(formula, counted, delta=slack, msg=(problem, kind))
            messages = problem.n * fold_shape(problem.p)[1]
            self.assertEqual(traffic["pivots"]["messages"], messages)

    def test_the_measured_run_is_reproduced(self):
        measured = scaling.last_test(BENCH / "h100-steps.json")
        costs = scaling.fit_costs(measured)
        replay = Replay(scaling.problem_of(measured), costs, FREE_NETWORK)
        self.assertAlmostEqual(replay.seconds / measured["seconds"], 1, delta=0.1)

    def test_a_slow_network_takes_at_least_the_time_of_its_bytes(self):
        costs = scaling.fit_costs(scaling.last_test(BENCH / "h100-steps.json"))
        problem, link = Problem(65536, 1024, 2, 4), Link(1e8, 0, 0)
        replay = Replay(problem, costs, Network(1, link, link))
        self.assertGreater(replay.seconds, sum(volumes(problem).values()) / 8 / 1e8)
