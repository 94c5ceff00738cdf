"""The backend's unit tests, over the stand-in for CUDA, under each of its schedules."""

import subprocess

from harness import BUILD, ENVIRONMENT, Case, needs_fake


@needs_fake
class Schedules(Case):
    def passes_under(self, schedule):
        env = {**ENVIRONMENT, "FAKECUDA_SCHEDULE": schedule}
        done = subprocess.run([BUILD / "test-blas-fake"], env=env, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertIn("dgemm_offloaded", done.stdout)
        self.assertNotIn("SKIP", done.stdout)

    def test_as_late_as_is_legal(self):
        self.passes_under("late")

    def test_at_once(self):
        self.passes_under("now")

    def test_in_a_seeded_random_order(self):
        self.passes_under("11")
