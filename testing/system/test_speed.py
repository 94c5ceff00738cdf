"""--accept holds speed to like parts, to the same part earlier, and to the card's specification."""

import re
import subprocess

from harness import BUILD, ENVIRONMENT, XHPL, Case, Run, has_gpu, locked, needs_fake, needs_gpu
from input_case import dry
from machine_case import MachineCase, accept, needs_sensors
from report_case import in_process


def slowed(ranks, percent, **more):
    return {rank: {"SLOWNESS": percent, **more} for rank in ranks}


def speed_of(run):
    return run.records("acceptance")[0]["speed"]


@needs_fake
class LikeParts(MachineCase):
    def accept(self, count, faults):
        return accept("--no-telemetry", nodes=tuple(range(count)), faults=faults)

    def test_a_slow_majority_does_not_lower_the_standard(self):
        self.drains(self.accept(6, slowed(range(4), 15)), 5, range(4))

    def test_a_fast_outlier_condemns_nobody(self):
        found = self.drains(self.accept(6, slowed(range(5), 15)), 0, [])
        self.assertEqual({(f["kind"], f["rank"]) for f in found}, {("fast_outlier", 5)})

    def test_the_word_of_one_card_makes_only_suspects(self):
        self.drains(self.accept(2, slowed([1], 25)), 5, [], suspects=[1])
        self.drains(self.accept(6, slowed(range(5), 40)), 5, [], suspects=range(5))

    def test_solves_of_a_second_are_held_to_five_percent_and_shorter_ones_to_fifteen(self):
        how = {"nodes": (0, 1, 2), "faults": slowed([1], 9)}
        self.drains(accept("--no-telemetry", **how), 5, [1])
        short = accept("--no-telemetry", "-N", 16, "--duration", 15, **how)
        self.drains(short, 0, [])
        self.exits(short, 0, "speed=not_judged .* under a second show only a fall of over 15%")
        self.exits(in_process(short.read("run.json")), 0, "Criteria: .* as far as it was judged")
        how["faults"] = slowed([1], 35, SLOW_AFTER=25)  # after the probe
        self.drains(accept("--no-telemetry", "-N", 16, **how), 5, [1])


class Sizes(Case):
    def orders(self, memory, *flags):
        """Of HPL and HPL-MxP on each GPU, the burn-in on eight, and HPL again."""
        flags = "--accept", "-P", 2, "-Q", 4, "--gpu-memory", memory, *flags
        run = dry(*flags, env={"CUDA_VISIBLE_DEVICES": ""})
        return [size["n"] for size in run.records("memory")]

    def test_solves_last_well_over_a_second_whatever_the_duration(self):
        """At the best rates that an H100 or H200 has given."""
        for flags, fp64 in ([], 55.3e12), (["--math", "emulated"], 90.5e12):
            orders = self.orders("79G", "--duration", 1, "--expect-gpus", 8, *flags)
            self.assertEqual(len(orders), 4)
            for n, rate in zip(orders, (fp64, 584e12, 8 * fp64, fp64)):
                self.assertTrue(1.5 < 2 / 3 * n**3 / rate < 3, orders)

    def test_memory_still_limits_them(self):
        self.assertEqual(self.orders("8G", "--duration", 1), self.orders("8G"))


@needs_fake
class OneCard(MachineCase):
    def test_it_is_held_to_its_own_rate_before_the_burn_in(self):
        run = accept("--no-telemetry", nodes=(0,), faults=slowed([0], 100, SLOW_AFTER=37))
        self.assertIn("after the burn-in", self.drains(run, 5, [0])[-1]["message"])

    def test_that_holds_for_short_solves_too(self):
        faults = slowed([0], 400, SLOW_AFTER=70)
        run = accept("--no-telemetry", "-N", 16, nodes=(0,), faults=faults)
        self.assertLess(run.tests[0]["seconds"], 1)
        self.assertIn("drift", [finding["kind"] for finding in self.drains(run, 5, [0])])

    @needs_sensors
    def test_it_is_held_to_its_nominal_clock(self):
        for onset in 0, 37:
            run = accept(nodes=(0,), faults=slowed([0], 100, SLOW_AFTER=onset))
            self.assertIn("below_spec", [finding["kind"] for finding in self.drains(run, 5, [0])])

    def test_a_small_run_or_an_unknown_card_says_so_and_passes(self):
        for major, why in (9, "too small"), (12, "does not know this card"):
            run = accept("--no-telemetry", nodes=(0,), faults={0: {"MAJOR": major}})
            self.exits(run, 0, f"speed=not_judged .* speed was not judged in full, since .*{why}")
            speed = speed_of(run)
            self.assertEqual((speed["judged"], speed["earlier"], speed["like_gpus"]), (False, 1, 0))

    def test_the_last_line_on_rounds_is_still_the_burn_ins(self):
        run = accept("--no-telemetry")
        found = re.findall(r"rounds=.* median_gflops=(\S+)", run.out)[-1]
        self.assertEqual(found, f"{run.records('rounds')[-2]['median_gflops']:.5g}")


class OnTheCpu(Case):
    def test_solves_too_short_to_time_fail_nothing(self):
        run = Run("--accept", "--backend", "cpu", "-N", 20, "--duration", 0.2, ranks=2)
        self.exits(run, 0, "speed=not_judged .* against_like_gpus=0 against_earlier=0")


class TheSuite(Case):
    def test_a_unit_test_waits_while_a_case_runs_alone(self):
        folder = self.new_folder()
        env = {**ENVIRONMENT, "XHPL_BUILD": str(folder)}
        with locked(folder / "tests.lock"):
            unit = subprocess.Popen([BUILD / "test-specification"], env=env, stdout=subprocess.PIPE)
            self.assertRaises(subprocess.TimeoutExpired, unit.wait, 1)
        self.assertIn(b"\nok 1 ", unit.communicate(timeout=60)[0])


@needs_gpu
@needs_sensors
class OnTheGpu(Case):
    alone = has_gpu()  # a card that other tests load is rightly refused

    def test_a_card_is_accepted_and_its_speed_is_judged(self):
        run = Run("--accept", "--expect-gpus", 1, "--duration", 2, program=XHPL)
        self.exits(run, 0, "acceptance accepted=yes")
        knows_card = "expected_gflops" in run.records("inventory")[0]["ranks"][0]
        self.assertEqual(speed_of(run)["judged"], knows_card)
        self.assertGreater(min(test["seconds"] for test in run.tests), 1)
        (covered,) = run.records("coverage")[0]["ranks"]
        self.assertGreaterEqual(covered["memory_share"], 0.97)
        self.assertEqual(covered["multiprocessors_share"], 1)
