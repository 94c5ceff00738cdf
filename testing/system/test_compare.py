"""--compare runs each test on the GPU and on the CPU."""

import os
import re
from pathlib import Path

from harness import FAKE, dat, needs_fake, plain_norms
from output_case import PASSED, OutputCase, solve, whole_log


@needs_fake
class Compare(OutputCase):
    def test_each_test_runs_on_both_sides(self):
        run = solve("--compare", "-N", "100,257", program=FAKE)
        self.passes(run, 4, norms=plain_norms)
        self.assertRegex(run.out, whole_log(*[PASSED] * 4, passed=4))
        self.assertEqual(len(run.records("compare")), 2)
        for gpu, cpu, both in zip(run.tests[::2], run.tests[1::2], run.records("compare")):
            self.ran_on(gpu, "device")
            self.ran_on(cpu, "cpu")
            self.assertLess(cpu["nb"], gpu["nb"])
            self.assertAlmostEqual(both["speedup"], cpu["seconds"] / gpu["seconds"])
            self.assertTrue(both["agree"] and both["difference"] < 1e-9, both)
            self.assertRegex(run.out, rf"compare n={gpu['n']} .* speedup={both['speedup']:.2f} ")

    def test_a_given_block_size_holds_for_both(self):
        run = solve("--compare", text=dat(nb=[24], q=[2]), program=FAKE, ranks=2)
        self.passes(run, 2)
        self.assertEqual([test["nb"] for test in run.tests], [24, 24])

    def test_a_wrong_answer_has_no_speed_up(self):
        env = {"FAKECUDA_IDLE_AFTER": 40}
        run = solve("--compare", "-N", "600", "-NB", "64", program=FAKE, env=env)
        self.exits(run, 2, "agree=no")
        self.assertEqual([test["verdict"] for test in run.tests], ["failed", "passed"])
        self.assertIsNone(run.records("compare")[0]["speedup"])

    def test_without_a_gpu_it_refuses(self):
        run = solve("--compare", "-N", "9", program=FAKE, env={"FAKECUDA_DEVICES": 0})
        self.exits(run, 4, "has no GPU")

    def test_a_rank_bound_to_one_core_is_warned(self):
        cpus = os.sched_getaffinity(0)
        siblings = Path(f"/sys/devices/system/cpu/cpu{min(cpus)}/topology/thread_siblings_list")
        if len(cpus) <= len(re.findall(r"\d+", siblings.read_text())):
            self.skipTest("one core")
        run = solve("--compare", "-N", "9", program=FAKE, prefix=["taskset", "-c", str(min(cpus))])
        self.exits(run, 0, r"warning: the launcher has bound .* cores=1 of .*--bind-to none")
