"""Under --math emulated, process rows with peer links share the solve for U."""

from grid_case import GridCase, on_fake
from harness import dat, needs_fake, on_nodes, plain_norms

FLAGS = ["--math", "emulated", "--verify-updates"]


@needs_fake
class Slices(GridCase):
    def test_each_row_solves_for_its_own_slice_only(self):
        """A whole solve for U costs about NB N^2 flops, which three rows would each spend."""
        text = dat(n=[257], nb=[8], p=[3], q=[2], depth=[0, 1, 2], pmap=1)
        whole = on_fake(*FLAGS, "--transport", "staged", text=text, ranks=6)
        self.passes(whole, 3, "device", plain_norms)
        for schedule in "late", 7:
            env = {"FAKECUDA_SCHEDULE": schedule, "FAKECUDA_LAZY": 2}
            shared = on_fake(*FLAGS, text=text, env=env, **on_nodes(0, 0, 0, 1, 1, 1))
            self.passes(shared, 3, "device", plain_norms)
            for before, after in zip(whole.tests, shared.tests):
                saved = before["routes"]["device"]["flops"] - after["routes"]["device"]["flops"]
                self.assertGreater(saved, 8 * 257**2)

    def test_ragged_slices_of_emulated_products(self):
        text = dat(n=[150], nb=[7, 24], p=[2, 4], q=[2, 1])
        for placement in "device", "split":
            run = on_fake(*FLAGS, "--gpu-threshold", 0, "--placement", placement, text=text)
            self.passes(run, 4)
            self.assertEqual({test["placement"] for test in run.tests}, {placement})
