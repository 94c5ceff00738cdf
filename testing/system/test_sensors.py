"""What NVML says of a card drains its node only if it shows a fault."""

from harness import FAKE, Run, meddle, needs_fake
from machine_case import Health, MachineCase, accept, needs_sensors


@needs_fake
@needs_sensors
class Sensors(MachineCase):
    def card(self, health, *flags, **settings):
        return accept(*flags, nodes=(0,), faults={0: {"HEALTH": health, **settings}})

    def kinds(self, *how):
        return [finding["kind"] for finding in self.drains(*how)]

    def test_only_a_card_without_ecc_is_excused_from_counting_errors(self):
        for status in 15, 16, 999:
            self.assertEqual(self.kinds(self.card(0, ECC_STATUS=status), 4, [0]), ["sensor_failed"])
        self.assertEqual(self.kinds(self.card(0, ECC_STATUS=3), 0, []), ["no_ecc"])

    def test_nvlinks_that_are_down_fail_only_if_they_were_expected(self):
        down = Health.ALL_NVLINKS_DOWN
        self.assertEqual(self.kinds(self.card(down), 0, []), ["nvlinks_down"])
        self.assertEqual(self.kinds(self.card(down, "--expect-nvlinks", 0), 0, []), [])
        self.assertEqual(self.kinds(self.card(0, "--expect-nvlinks", 4), 0, []), [])
        for health in down, Health.NVLINK_DOWN:
            run = self.card(health, "--expect-nvlinks", 4)
            self.assertEqual(self.kinds(run, 4, [0]), ["missing_nvlinks"])

    def test_the_lanes_are_those_expected_where_data_crosses_pcie(self):
        half = Health.HALF_THE_LANES
        self.assertIn("pcie_width=8 of 16", self.drains(self.card(half), 4, [0])[0]["message"])
        self.drains(self.card(half, "--expect-pcie-lanes", 8), 0, [])
        self.drains(self.card(0, "--expect-pcie-lanes", 32), 4, [0])
        self.drains(self.card(Health.CHIP_TO_CHIP, "--expect-pcie-lanes", 16), 0, [])
        for unified in 1, 2:
            self.drains(self.card(half, UNIFIED=unified), 0, [])

    def test_sampling_goes_on_when_the_wall_clock_is_set_back(self):
        env = {**meddle("slow"), "MEDDLE_DELAY": 50, "MEDDLE_SET_BACK": 3600}
        run = Run("-N", 900, "-NB", 61, "--placement", "device", ranks=0, program=FAKE, env=env)
        self.assertGreater(len(run.tests[0]["gpus"][0]["series"]["seconds"]), 1)

    def test_a_moment_of_the_thermal_flag_is_timed_and_is_no_fault(self):
        run = self.card(Health.THERMAL_MOMENT)
        self.drains(run, 0, [])
        self.assertGreater(run.tests[0]["gpus"][0]["thermal_seconds"], 0)
        (found,) = self.drains(self.card(Health.HOT), 4, [0])
        self.assertIn(f"thermal_seconds={found['measured']:.3g} of", found["message"])

    def test_every_xid_is_kept(self):
        run = self.card(Health.TWO_XIDS)
        self.assertEqual([finding["measured"] for finding in self.drains(run, 4, [0])], [63, 94])
        self.assertEqual(run.tests[0]["gpus"][0]["xids"], [63, 94])

    def test_the_mean_power_is_never_over_the_peak(self):
        env = {**meddle("slow"), "MEDDLE_DELAY": 150, "FAKECUDA_HEALTH": Health.LAGGING_POWER}
        run = Run("-N", 500, "-NB", 61, "--placement", "device", ranks=0, program=FAKE, env=env)
        (gpu,) = run.tests[0]["gpus"]
        self.assertTrue(480 <= gpu["mean_watts"] <= gpu["peak_watts"] <= 500, gpu)
