"""The scaling model sends the bytes that the program sends, and its clocks add up."""

import sys

from harness import FAKE, SOURCE, Case, Run, needs_fake

BENCH = SOURCE / "testing/bench"
sys.path.insert(0, str(BENCH))
import scaling  # noqa: E402


class Model(Case):
    @needs_fake
    def test_volumes_match_the_counted_traffic(self):
        for problem in scaling.SMALL_PROBLEMS:
            shape = ["-N", problem.n, "-NB", problem.nb, "-P", problem.p, "-Q", problem.q]
            run = Run(*shape, "--placement", "device", program=FAKE, ranks=problem.p * problem.q)
            self.passes(run, 1, "device")
            traffic = scaling.last_test(run.folder / "run.json")["traffic"]
            for kind, formula in scaling.volumes(problem).items():
                counted = traffic[kind]["bytes"]
                slack = scaling.TOLERANCES[kind] * counted
                self.assertAlmostEqual(formula, counted, delta=slack, msg=(problem, kind))
            messages = problem.n * scaling.fold_shape(problem.p)[1]
            self.assertEqual(traffic["pivots"]["messages"], messages)

    def test_the_measured_run_is_reproduced(self):
        measured = scaling.last_test(BENCH / "h100-steps.json")
        costs = scaling.fit_costs(measured)
        replay = scaling.Replay(scaling.problem_of(measured), costs, scaling.FREE_NETWORK)
        self.assertAlmostEqual(replay.seconds / measured["seconds"], 1, delta=0.1)

    def test_a_slow_network_takes_at_least_the_time_of_its_bytes(self):
        costs = scaling.fit_costs(scaling.last_test(BENCH / "h100-steps.json"))
        problem, link = scaling.Problem(65536, 1024, 2, 4), scaling.Link(1e8, 0, 0)
        replay = scaling.Replay(problem, costs, scaling.Network(1, link, link))
        self.assertGreater(replay.seconds, sum(scaling.volumes(problem).values()) / 8 / 1e8)
