"""The kernels that only older cards take, each against its twin, on this GPU."""

import subprocess

from harness import BUILD, ENVIRONMENT, Case, make, needs_gpu


@needs_gpu
class OnTheGpu(Case):
    def agrees(self, name):
        program = BUILD / f"test-{name}-portable"
        make(program.name)
        done = subprocess.run([program], env=ENVIRONMENT, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertRegex(done.stdout, r"\nok \d+ - \w+\n")

    def test_hardware(self):
        self.agrees("hardware")

    def test_kernels(self):
        self.agrees("kernels")

    def test_leaves(self):
        self.agrees("leaves")

    def test_mixed(self):
        self.agrees("mixed")

    def test_residues(self):
        self.agrees("residues")
