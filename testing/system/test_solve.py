"""Whole solves give the right answer: on the CPU, over the stand-in for CUDA, and on a real GPU."""

import random

from harness import (
    FAKE,
    GRIDS,
    SHARED,
    XHPL,
    Case,
    Run,
    built_with,
    dat,
    needs_fake,
    needs_gpu,
    needs_shared,
    plain_norms,
    published_norms,
)


class Everywhere:
    """What must hold wherever the matrix lives."""

    def run_here(self, *args, **how):
        return Run(*self.flags, *args, program=self.program, **how)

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


class Large:
    def test_published_norms_on_four_grids(self):
        orders = [n for n in published_norms() if n <= 5000]
        run = self.run_here(text=dat(n=orders, nb=[192], **GRIDS), ranks=4)
        self.passes(run, 4 * len(orders), self.placement, published_norms().get)


class Sweeps:
    def test_seeded_sweep_of_all_settings(self):
        rng = random.Random(7)
        grids = [(1, 1), (2, 2), (2, 3), (3, 2), (5, 1), (1, 6), (4, 1), (1, 4), (1, 5), (3, 1)]
        for sweep in range(12):
            p, q = zip(*rng.sample(grids, 3))
            text = dat(
                n=[rng.choice([64, 100, 101])],
                nb=[rng.randint(1, 40), 16],
                pmap=rng.randint(0, 1),
                p=list(p),
                q=list(q),
                pfact=[rng.randint(0, 2)],
                nbmin=[rng.randint(1, 9)],
                ndiv=[rng.randint(2, 5)],
                rfact=[rng.randint(0, 2)],
                bcast=[sweep % 6, 5 - sweep % 6],
                depth=rng.sample([0, 1, 2, 3, 50], 2),
                swap=sweep % 3,
                swap_threshold=20,
                l1=rng.randint(0, 1),
                u=rng.randint(0, 1),
                equil=sweep % 2,
                align=rng.choice([1, 3, 8]),
            )
            flags, how = self.variation(sweep)
            with self.subTest(text=text, flags=flags, how=how):
                run = self.run_here(
                    "--chunk", rng.choice(["512", "4M"]), *flags, text=text, ranks=6, **how
                )
                self.passes(run, 24, self.placement, plain_norms)


class OnTheCpu(Everywhere, Large, Sweeps, Case):
    program, flags, placement = XHPL, ["--backend", "cpu"], "cpu"

    def variation(self, sweep):
        return [], {}

    def test_all_orders_of_a_panel(self):
        text = dat(
            n=[35], nb=[13], pfact=[0, 1, 2], rfact=[0, 1, 2], nbmin=[1, 4], ndiv=[2, 3], **GRIDS
        )
        self.passes(self.run_here(text=text, ranks=4), 144, "cpu", plain_norms)

    @needs_shared
    def test_netlibs_own_input(self):
        run = self.run_here(SHARED / "hpl-dat/netlib-default.dat", ranks=4)
        self.passes(run, 864, "cpu", plain_norms)


@needs_fake
class OverTheStandIn(Everywhere, Sweeps, Case):
    program, flags, placement = FAKE, ["--placement", "device"], "device"

    def variation(self, sweep):
        """Every transport under three schedules. Only on `staged` do the ranks share a GPU."""
        transport = ["staged", "mpi", "nccl" if built_with("NCCL") else "auto", "peer"][sweep // 3]
        env = {
            "FAKECUDA_AWARE_MPI": int(transport == "mpi"),
            "FAKECUDA_DEVICES": 1 if transport == "staged" else 6,
        }
        env["FAKECUDA_SCHEDULE"] = ["late", "now", sweep][sweep % 3]
        return ["--transport", transport], {"env": env}

    def test_a_panel_too_tall_for_the_fused_leaf(self):
        run = self.run_here(text=dat(n=[257], nb=[40]), env={"FAKECUDA_LEAF_ROWS": 150})
        self.passes(run, 1, "device", plain_norms)


@needs_gpu
class OnTheGpu(Everywhere, Large, Case):
    program, flags, placement = XHPL, ["--placement", "device"], "device"


class Emulated:
    def test_emulated_products_on_any_grid_are_labelled(self):
        flags = ["--math", "emulated", "--gpu-threshold", 0, "--verify-updates"]
        text = dat(n=[257], nb=[128], p=[1, 2], q=[1, 2])
        for placement in ("auto", "split"):
            run = Run(*flags, "--placement", placement, text=text, ranks=4, program=self.program)
            self.passes(run, 2, norms=plain_norms)
            self.assertRegex(run.out, "backend=gpu math=emulated(.|\n)*not a figure for TOP500")
            for test in run.tests:
                self.assertEqual(test["math"], "emulated")
                self.assertGreater(test["routes"]["emulated"]["flops"], 257**3 / 5)

    def test_fewer_mantissa_bits_are_labelled_and_still_verified(self):
        flags = ["--math", "emulated", "--gpu-threshold", 0, "--verify-updates", "--repeat", 2]
        text, residuals = dat(n=[257], nb=[128], threshold=1e12), []
        for asked, kept in (52, None), (44, 46), (24, 27):
            run = Run(*flags, "--mantissa-bits", asked, text=text, program=self.program)
            self.exits(run, 0, "verified=yes")
            self.assertEqual([test.get("mantissa_bits") for test in run.tests], [kept] * 2)
            self.assertEqual(f"mantissa_bits={kept} " in run.out, kept is not None)
            residuals.append(run.tests[0]["residual"])
        self.assertTrue(residuals[0] * 10 < residuals[1] < residuals[2] / 1000, residuals)
        run = Run(*flags, "--mantissa-bits", 24, "-N", 257, "-NB", 128, program=self.program)
        self.exits(run, 2, "the answer is wrong: .* with only mantissa_bits=27")
        self.assertEqual([f for f in run.records("finding") if f["drain"] or f["suspects"]], [])


@needs_fake
class EmulatedOverTheStandIn(Emulated, Case):
    program = FAKE

    def test_a_card_with_little_fp64_emulates_thinner_products(self):
        for major, least, most in (9, 0, 0), (12, 2 * 256**3, 520**3):
            env = {"FAKECUDA_MAJOR": major, "FAKECUDA_HOPPER": int(major == 9)}
            run = Run("--math", "emulated", text=dat(n=[520], nb=[256]), program=FAKE, env=env)
            self.passes(run, 1)
            self.assertTrue(least <= run.tests[0]["routes"]["emulated"]["flops"] <= most, run.out)


@needs_gpu
class EmulatedOnTheGpu(Emulated, Case):
    program = XHPL
