"""Outside --accept a doubt is a warning, and with a criterion it fails the run."""

from harness import FAKE, Run, dat, needs_fake
from machine_case import MachineCase, links_to, machine, needs_sensors, part_of

SMALL = ["-N", 96, "-NB", 16]


@needs_fake
class Peak(MachineCase):
    def test_the_rate_is_set_against_each_distinct_gpu(self):
        for devices, gpus in (2, 2), (1, 1):
            faults = {rank: {"DEVICES": devices} for rank in range(2)}
            (test,) = machine(*SMALL, "--placement", "device", nodes=(0, 0), faults=faults).tests
            self.assertAlmostEqual(test["gflops_per_gpu"] * gpus, test["gflops"])
            self.assertAlmostEqual(test["peak_gflops"] / gpus, 66_900, delta=10)  # an H100 SXM's
            self.assertAlmostEqual(test["share_of_peak"] * test["peak_gflops"], test["gflops"])


@needs_fake
class Doubts(MachineCase):
    def warns(self, run, parts, *kinds):
        findings = self.blames(run, 0, parts, *kinds)
        self.assertEqual({finding["level"] for finding in findings}, {"warn"})
        self.assertIn("xhpl: warning: ", run.out)
        return findings

    def test_a_full_card_hides_no_dead_one(self):
        faults = {0: {"IDLE_AFTER": 20}, 1: {"MEMORY": 400_000_000}}
        flags = ["-N", 300, "--each", "rank", "--repeat", 2, "--keep-going"]
        run = machine(*flags, nodes=(0, 1, 2), faults=faults)
        self.blames(run, 2, [0, 1], "wrong_answer", "memory_held", "skipped")
        verdicts = [group["verdict"] for group in run.records("screen")[0]["groups"]]
        self.assertEqual(verdicts, ["failed", "failed", "ok"])

    def test_a_full_card_does_not_shrink_the_others_test(self):
        def auto(memory):
            faults = {0: {"MEMORY": 900_000_000}, 1: {"MEMORY": memory}}
            return machine("-N", "0.1%", "--each", "rank", nodes=(0, 1), faults=faults)

        sound, full = auto(900_000_000), auto(403_000_000)
        self.blames(sound, 0, [])
        self.blames(full, 3, [1], "memory_held", "skipped")
        self.assertEqual(full.tests[0]["n"], sound.tests[0]["n"])

    def test_a_screen_without_gpus(self):
        none = {0: {"DEVICES": 0}}
        self.warns(
            machine(*SMALL, "--each", "rank", nodes=(0,), faults={0: {"DEVICES": 0, "CLOCK": 0}}),
            [None],
            "no_gpu",
        )
        run = machine(*SMALL, "--each", "rank", "--min-gpu-gflops", 1e-9, nodes=(0,), faults=none)
        self.blames(run, 4, [None], "no_gpu")

    def test_a_grid_that_leaves_gpus_out(self):
        self.warns(machine("--each", "node", text=dat()), [1, 3], "untested_gpu")
        run = machine("--each", "node", "--min-node-gflops", 1e-9, text=dat())
        self.blames(run, 3, [1, 3], "untested_gpu")

    def test_every_round_is_judged(self):
        def rounds(*flags, **fault):
            return machine(*SMALL, "--repeat", 24, *flags, nodes=(0,), faults={0: fault})

        sound = rounds()
        self.blames(sound, 0, [])
        collapse = {"SLOWNESS": 150, "SLOW_AFTER": int(18 * (1 + sound.tests[0]["seconds"]))}
        bar = ["--min-gflops", 0.8 * sound.tests[0]["gflops"]]
        slow, drift = sorted(
            self.warns(rounds(*bar, **collapse), [0]), key=lambda f: f["kind"], reverse=True
        )
        self.assertEqual(
            (slow["kind"], drift["kind"], drift["limit"]), ("slow_round", "drift", 0.05)
        )
        self.assertAlmostEqual(drift["measured"], 0.6, delta=0.01)
        self.blames(rounds("--max-drift", 0.5, **collapse), 5, [0], "drift")
        self.blames(rounds("--max-drift", 0.7, **collapse), 0, [])

    def test_short_solves_keep_the_limits_but_a_clocks_swing_drains_nobody(self):
        """They take 0.28 s. A sound H200's differed by 7% at that length."""
        strict = ["-N", 16, "-NB", 8, "--placement", "device", "--repeat", 8, "--each", "rank"]
        strict += ["--expect-gpus", 3, "--no-telemetry"]

        def with_one_slowed(percent, onset, *flags):
            faults = {1: {"SLOWNESS": percent, "SLOW_AFTER": onset}}
            return machine(*strict, *flags, nodes=(0, 0, 0), faults=faults)

        for onset, kind, flag in (0, "slow", "--slow-below=0.95"), (4, "drift", "--max-drift=0.05"):
            slightly, clearly = with_one_slowed(9, onset), with_one_slowed(30, onset)
            self.blames(slightly, 5, [1], kind)
            self.drains(slightly, 5, [], suspects=[0])
            self.blames(clearly, 5, [1], kind)
            self.drains(clearly, 5, [0])
            self.blames(with_one_slowed(9, onset, *flag.split("=")), 5, [1], kind)

    def test_the_straggler_of_a_solve_is_named(self):
        flags = ["-N", 400, "-NB", 8, "--placement", "device"]
        self.blames(machine(*flags), 0, [])
        for rank in 0, 3:
            self.warns(machine(*flags, faults={rank: {"SLOWNESS": 50}}), [rank], "straggler")

    def test_the_probe_names_a_slow_card_and_a_slow_sender(self):
        quick = ["--probe", "-N", 32]
        self.warns(machine(*quick, faults={1: {"SLOWNESS": 100}}), [1], "slow_probe")
        strict = [*quick, "--expect-gpus", 2]
        (found,) = self.blames(
            machine(*strict, faults={2: {"SLOW_LINKS": links_to(0)}}), 5, [(0, 2)]
        )
        self.assertEqual((found["rank"], found["peer_host"]), (2, "node0"))
        self.blames(
            machine(*quick, faults={2: {"BAD_LINKS": links_to(0)}}), 2, [(0, 2)], "corrupt_link"
        )
        run = machine(*quick, "--min-link-gbs", 1e6, nodes=(0, 0))
        self.blames(run, 5, [(0, 1)], "slow_link")

    def test_the_pairs_of_a_rank_do_not_grow_with_the_machine(self):
        for nodes, pairs in ((0, 0, 0, 0), 6), ((0, 0, 1, 1), 6), ((0, 0, 1, 1, 2, 2, 3, 3), 12):
            run = machine("--probe", "-N", 16, "--duration", 0.01, "-P", 1, "-Q", 1, nodes=nodes)
            self.assertEqual(len(run.records("links")[0]["pairs"]), pairs)

    @needs_sensors
    def test_the_limits_of_the_sensors(self):
        def watch(health, *flags):
            return machine(
                *SMALL, "--repeat", 2, *flags, nodes=(0,), faults={0: {"HEALTH": health}}
            )

        self.warns(watch(4), [0], "corrected_ecc")
        self.blames(watch(4, "--max-corrected-ecc", 10_000), 0, [])
        (found,) = self.blames(watch(4, "--max-corrected-ecc", 9_999), 4, [0])
        self.assertEqual((found["measured"], found["round"], part_of(found)), (10_000, 2, 0))
        self.blames(watch(0, "--max-celsius", 59), 4, [0], "over_temperature")
        self.blames(watch(2, "--max-celsius", 90), 3, [0], "untested")

    def test_a_criterion_that_nothing_would_meet_is_refused(self):
        for flags, cause in (
            ("--min-gpu-gflops 1", "needs --each rank"),
            ("--min-node-gflops 1", "needs --each node"),
            ("--min-link-gbs 1", "needs --probe"),
            ("--max-drift 0.1", "needs several rounds"),
            ("--max-celsius 80 --no-telemetry", "need the telemetry"),
            ("--accept --probe", "leave out"),
            ("--expect-gpus 1 --backend cpu", "need GPUs"),
            ("--expect-gpus 1 --dry-run", "tests nothing"),
        ):
            self.exits(Run(*SMALL, *flags.split(), ranks=0, program=FAKE), 1, cause)
