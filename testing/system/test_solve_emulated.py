"""Whole solves under --math emulated give the right answer, and are labelled."""

from harness import FAKE, XHPL, Case, Run, dat, needs_fake, needs_gpu, plain_norms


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
class OverTheStandIn(Emulated, Case):
    program = FAKE

    def test_a_card_with_little_fp64_emulates_thinner_products(self):
        for major, least, most in (9, 0, 0), (12, 2 * 256**3, 520**3):
            env = {"FAKECUDA_MAJOR": major, "FAKECUDA_HOPPER": int(major == 9)}
            run = Run("--math", "emulated", text=dat(n=[520], nb=[256]), program=FAKE, env=env)
            self.passes(run, 1)
            self.assertTrue(least <= run.tests[0]["routes"]["emulated"]["flops"] <= most, run.out)


@needs_gpu
class OnTheGpu(Emulated, Case):
    program = XHPL
