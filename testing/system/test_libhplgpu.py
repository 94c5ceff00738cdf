"""Programs that libhplgpu must not disturb."""

import re
import sys

from harness import BUILD, ENVIRONMENT, needs_fake
from preload_case import PROGRAMS, Preloaded


@needs_fake
class Libhplgpu(Preloaded):
    """With CUDA's real runtime, and driver.c for the driver."""

    library = ""
    SCRIPT = """
from ctypes import *
lib, x = CDLL("{}"), (c_double * 8)(1, 2, 3, 4)
def square():
    x[7], one, zero, c = 0, c_double(1), c_double(0), byref(x, 32)
    lib.HPL_dgemm(101, 111, 111, 2, 2, 2, one, x, 2, x, 2, zero, c, 2)
    assert x[7] == 22
square()
assert "libcuda" not in open("/proc/self/maps").read()
driver = CDLL("libcuda.so.1")
status, kind, questions = (c_int.in_dll(driver, n) for n in ("status", "memory_type", "questions"))
for status.value, kind.value in (3, 0), (1, 0), (0, 0), (0, 1), (0, 2), (700, 0):
    questions.value = 0
    square()
    print(questions.value)
"""

    def test_the_programs_contexts_and_variables_are_left_alone(self):
        self.execute(BUILD / "test-contexts-fake", FAKECUDA_DEVICES=2)
        self.assertEqual(len(re.findall(r"^ok \d - \w+$", self.out, re.M)), 4, self.out)

    def test_a_small_call_asks_only_a_driver_that_is_loaded_already(self):
        driver = self.build(
            "cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", PROGRAMS / "driver.c"
        )
        driver.rename(self.folder / "libcuda.so.1")
        path = f"{self.folder}:{ENVIRONMENT.get('LD_LIBRARY_PATH', '')}"
        script = self.SCRIPT.format(BUILD / "libhplgpu.so.1")
        self.execute(sys.executable, "-c", script, LD_LIBRARY_PATH=path)
        # Three for host operands. The first that may be on the device settles it.
        self.assertEqual(self.out.split(), ["3", "3", "3", "3", "1", "1"])
