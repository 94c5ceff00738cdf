"""Where the matrix lives, and what happens when it fits nowhere."""

import itertools
import os
import re
import shutil
import unittest

from harness import (
    FAKE,
    GRIDS,
    XHPL,
    Case,
    Run,
    dat,
    meddle,
    meddler_lines,
    needs_fake,
    needs_gpu,
    plain_norms,
)


class Placements:
    def test_host_placement_offloads_call_by_call(self):
        flags = ["--placement", "host", "--gpu-threshold", "0", "--gpu-memory", "100K"]
        run = Run(
            *flags, text=dat(n=[100], nb=[40], p=[1, 2], q=[1, 1]), ranks=2, program=self.program
        )
        self.passes(run, 2, "host", plain_norms)

    def test_split_is_chosen_when_the_device_is_too_small(self):
        text = dat(n=[255, 256, 257], nb=[16, 21], depth=[0, 2])
        for limit in ("300K", "500K"):
            run = Run(
                "--gpu-threshold", "1e6", "--gpu-memory", limit, text=text, program=self.program
            )
            self.passes(run, 12, "split", plain_norms)


@needs_gpu
class OnTheGpu(Placements, Case):
    program = XHPL

    def test_split_on_a_grid(self):
        run = Run("--placement", "split", text=dat(n=[257], nb=[32], p=[2], q=[2]), ranks=4)
        self.passes(run, 1, "split", plain_norms)


@needs_fake
class OverTheStandIn(Placements, Case):
    program = FAKE

    def test_split_on_any_grid_and_schedule(self):
        text = dat(n=[255, 257], nb=[7, 16], depth=[0, 1, 2], **GRIDS)
        for schedule, limit in (("late", "170K"), ("now", "200K"), (1, "170K"), (2, "10M")):
            flags = ["--placement", "split", "--gpu-memory", limit]
            run = Run(*flags, text=text, ranks=4, program=FAKE, env={"FAKECUDA_SCHEDULE": schedule})
            self.passes(run, 48, "split", plain_norms)

    def test_split_works_where_pinning_is_refused(self):
        env = {"FAKECUDA_FAIL_NAME": "cudaHostRegister", "FAKECUDA_STATUS": 2}
        run = Run("--placement", "split", text=dat(), ranks=0, program=FAKE, env=env)
        self.passes(run, 1, "split", plain_norms)
        self.assertIn("would not pin", run.err)

    def test_small_problems_stay_on_the_host(self):
        run = Run("-N", "100,1500", ranks=0, program=FAKE)
        self.assertEqual([t["placement"] for t in run.tests], ["host", "device"])
        self.assertRegex(run.out, r"placement=host gpu_flops=0.0%(.|\n)*gpu_flops=100.0%")

    def test_the_largest_n_that_is_named_fits_and_the_next_does_not(self):
        def attempt(n):
            flags = ["--placement", "device", "--gpu-memory", "1M", "-NB", 32]
            return Run("-N", n, *flags, ranks=0, program=FAKE)

        run = attempt(1000)
        self.exits(run, 3, r"device_bytes_needed=\d{7} .*device_bytes_available=1048576 ")
        largest = int(re.search(r"largest_n=(\d+)", run.err)[1])
        self.assertEqual([attempt(n).status for n in (largest, largest + 1)], [0, 3])

    def test_nothing_is_left_behind_by_twenty_tests(self):
        env = {"FAKECUDA_TRACE": "trace", **meddle(log="log")}
        run = Run("--placement", "split", text=dat(n=[100] * 20), ranks=0, program=FAKE, env=env)
        self.passes(run, 20, "split")
        calls = run.read("trace").split()
        for take, give in (
            ("cudaMalloc", "cudaFree"),
            ("cudaHostAlloc", "cudaFreeHost"),
            ("cudaHostRegister", "cudaHostUnregister"),
            ("cudaEventCreateWithFlags", "cudaEventDestroy"),
        ):
            held = list(itertools.accumulate((call == take) - (call == give) for call in calls))
            self.assertEqual((held[-1], max(held)), (0, max(held[: len(held) // 4])), take)
        heap = [size for (size,) in meddler_lines(run, "log", "heap")]
        self.assertLess(heap[-1] - heap[8], 20000)


class TooLarge(Case):
    def test_it_is_skipped_and_the_others_run(self):
        for program in [XHPL] + [FAKE] * FAKE.exists():
            run = Run(text=dat(n=[50, 2000000, 2147483647, 60]), ranks=0, program=program)
            self.exits(
                run,
                3,
                r"skipped: n=2000000 .*host_bytes_needed=3\d{13} ",
                r"_available=\d+ .*largest_n=\d+",
                "2 tests skipped",
            )
            self.assertEqual(
                [t["verdict"] for t in run.tests], ["passed", "skipped", "skipped", "passed"]
            )

    def test_the_ranks_of_a_node_share_its_memory(self):
        def available(ranks):
            run = Run("-N", 2000000, "--backend", "cpu", ranks=ranks)
            return int(re.search(r"host_bytes_available=(\d+)", run.err)[1])

        self.assertLess(available(4), available(1) / 3)

    @unittest.skipUnless(shutil.which("prlimit"), "no prlimit")
    @unittest.skipIf("ASAN_OPTIONS" in os.environ, "the sanitizer needs terabytes of addresses")
    def test_the_largest_n_under_an_address_space_limit_runs(self):
        def attempt(n, limit):
            prefix, env = ["prlimit", f"--as={limit}"], {"OPENBLAS_NUM_THREADS": 1}
            return Run(
                "-N", n, "--backend", "cpu", "--timeout", 60, ranks=0, prefix=prefix, env=env
            )

        def told(key, limit):
            run = attempt(2000000, limit)
            self.exits(run, 3)
            return int(re.search(rf"{key}=(\d+)", run.err)[1])

        # What MPI and BLAS map before the first test differs widely between machines.
        limit = (4 << 30) - told("host_bytes_available", 4 << 30) + (60 << 20)
        self.passes(attempt(int(0.99 * told("largest_n", limit)), limit), 1, "cpu")

    def test_a_wrong_answer_outranks_a_skip(self):
        self.exits(Run(text=dat(n=[2000000, 50], threshold=1e-9), ranks=0), 2)
