"""dgetrf, dgetrs and dgesv: in unchanged programs under libhplgpu-blas.so, and in libhplgpu."""

import importlib.util
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import BUILD, ENVIRONMENT, needs_fake
from preload_case import FAKE, SCHEMES, NoGpu, Preloaded, RealGpu, output_of, toy

STRIDE = 7  # between the calls of CUDA that are made to fail
TESTER = next(Path("/usr/lib").glob("*/lapack/xlintstd"), None)
# For general matrices only. The tester takes each line's leading values and ignores the rest.
TESTER_INPUT = """General matrices
5
0 1 2 17 35   rows
5
0 1 2 17 35   columns
2
1 7           right-hand sides
1
8             a block size, which is that of the other routines
0             their crossover
1
50            a rank, in percent
30            the largest ratio that passes
T             routines
T             drivers
T             error exits
DGE 11
"""
# solve() takes a 3 x 3 system through dgesv_, with the given entry in its matrix.
SOLVE = """
def solve(entry=4.0):
    a, b = (c_double * 9)(0, 2, 0, 0, 0, entry, 1, 0, 0), (c_double * 3)(3, 2, 2 * entry)
    n, one, ipiv, info = byref(c_int(3)), byref(c_int(1)), (c_int * 3)(), c_int(-1)
    CDLL(None).dgesv_(n, one, a, n, ipiv, b, n, byref(info))
    print(info.value, *ipiv, *b)
"""

needs_lapack = unittest.skipUnless(
    FAKE.exists() and "libopenblas" in output_of("ldd", FAKE), "the BLAS brings no LAPACK"
)


class Programs:
    """Each is run with the library on the stand-in, on a GPU, and with no GPU."""

    @unittest.skipUnless(TESTER, "no liblapack-test")
    def test_lapacks_own_tests_with_their_error_exits(self):
        path = f"{TESTER.parent}:{ENVIRONMENT.get('LD_LIBRARY_PATH', '')}"
        counts = self.execute(TESTER, text=TESTER_INPUT, HPL_GPU_THRESHOLD=0, LD_LIBRARY_PATH=path)
        for kind in "routines", "drivers":
            self.assertRegex(self.out, f"DGE {kind} passed the tests of the error exits")
            self.assertRegex(self.out, f"All tests for DGE {kind} +passed the threshold")
        self.assertNotRegex(self.out, r"\*\*\*|failed")
        self.assertGreater(counts[0][self.on_gpu], 1000)
        self.assertEqual(counts[0][not self.on_gpu], 0, self.err)

    def test_every_name_with_its_integers(self):
        """Without a GPU each module reaches its own made-up library, which answers 77."""
        script = f"print(*(CDLL(m).run_lapack() for m in {[toy(s)[0] for s in SCHEMES]}))"
        self.assertEqual(self.python(script, HPL_GPU_THRESHOLD=0), self.split(0, 18))
        self.assertEqual(self.out.split(), ["0" if self.on_gpu else "231"] * 6)

    @unittest.skipUnless(importlib.util.find_spec("scipy"), "this Python has no NumPy and SciPy")
    def test_numpy_and_scipy(self):
        script = """
import numpy as np
from scipy.linalg import lu_factor, lu_solve
for n in 8, 600:
    a, x = np.random.default_rng(n).standard_normal((2, n, n))
    b, c = np.einsum("ij,jk", a, x), np.einsum("ji,jk", a, x)
    factors = lu_factor(a)
    for found in np.linalg.solve(a, b), lu_solve(factors, b), lu_solve(factors, c, trans=1):
        assert abs(found - x).max() < 1e-8
    assert abs(np.einsum("ij,jk", np.linalg.inv(a), a) - np.eye(n)).max() < 1e-8
    assert abs(lu_solve(factors, b[:, 0]) - x[:, 0]).max() < 1e-8  # small at any order
    a[:, 5] = 0
    try:
        assert np.linalg.solve(a, b) is None
    except np.linalg.LinAlgError:
        pass
"""
        self.assertEqual(self.python(script), self.split(8, 6))

    @unittest.skipUnless(shutil.which("octave-cli"), "no Octave")
    def test_octave(self):
        script = """rand("seed", 1); a = rand(500); x = a \\ sum(a, 2); [l, u, p] = lu(a, "vector");
assert(max(abs(x - 1)) < 1e-8 && max(abs(l * sum(u, 2) - sum(a(p, :), 2))) < 1e-9)"""
        counts = self.execute("octave-cli", "--norc", "--no-history", "--eval", script)
        self.assertEqual(counts[-1][1], 2 * self.on_gpu, self.err)


@needs_fake
class OnTheStandIn(Programs, Preloaded):
    SOLVED = "0 2 3 3 1.0 2.0 3.0"

    def solve(self, calls, threshold=0, **how):
        counts = self.python(SOLVE + calls, HPL_GPU_THRESHOLD=threshold, **how)
        return counts, self.out.splitlines()

    def test_abnormal_pivots_stay_on_the_gpu(self):
        counts, lines = self.solve("solve(1e-310), solve(float('nan')), solve()")
        singular = "2 2 2 3 3.0 2.0 nan"  # idamax keeps the zero above the NaN
        self.assertEqual((counts, lines), ([(0, 3)], [self.SOLVED, singular, self.SOLVED]))

    @needs_lapack
    def test_a_shortage_goes_to_the_callers_lapack_unless_writing_has_begun(self):
        self.solve("solve()", FAKECUDA_TRACE="trace")
        calls = (self.folder / "trace").read_text().split()
        self.assertEqual(self.reports[0]["gpu_flops"], "36")
        first = {name: calls.index(name) + 1 for name in calls}
        last = {name: number + 1 for number, name in enumerate(calls)}
        self.assertLess({"cuGreenCtxCreate", "cuGreenCtxStreamCreate", "cublasDtrsm_v2"}, {*calls})
        for name, number in *first.items(), ("cudaMalloc", last["cudaMalloc"]):
            no_memory = 3 if name.startswith("cublas") else 2
            found = self.solve("solve(), solve()", FAKECUDA_FAIL=number, FAKECUDA_STATUS=no_memory)
            self.assertEqual(found, ([(1, 1)], [self.SOLVED] * 2), name)
            self.assertEqual(self.reports[0]["short_of_memory"], "1")
        for name, code in ("launch_factor_leaf", 999), ("launch_transpose", 2):
            found = self.solve("solve()", FAKECUDA_FAIL=last[name], FAKECUDA_STATUS=code, status=4)
            self.assertEqual(found, ([], []), name)

    def test_a_repeated_call_makes_and_frees_nothing(self):
        traces = []
        for calls in "solve()", "solve(), solve()":
            self.solve(calls, FAKECUDA_TRACE="trace")
            traces.append((self.folder / "trace").read_text())
        second = traces[1].removeprefix(traces[0])
        self.assertIn("launch_factor_leaf", second)
        self.assertNotRegex(second, "Malloc|Alloc|Create|Free|Destroy")


class OnAGpu(Programs, RealGpu):
    pass


class WithoutAGpu(Programs, NoGpu):
    test_octave = test_numpy_and_scipy = None  # the other two take the same way


@needs_fake
class Libhplgpu(Preloaded):
    library = ""
    PROGRAM = BUILD / "test-lapack-fake"

    def test_hard_matrices_under_each_schedule(self):
        others = {"FAKECUDA_RUN_ROWS": 300, "FAKECUDA_LEAF_ROWS": 1000}
        for schedule, env in ("late", {}), ("5", others):
            self.execute(self.PROGRAM, "small", FAKECUDA_SCHEDULE=schedule, **env)
            self.assertEqual(len(re.findall(r"^ok \d+ - \w+$", self.out, re.M)), 15, self.out)

    def test_an_arriving_matrix_under_more_schedules(self):
        for schedule in "now", "1", "2", "3", "4":
            for name in "a_host_matrix", "larger_than":
                self.execute(self.PROGRAM, "small", name, FAKECUDA_SCHEDULE=schedule)
                self.assertRegex(self.out, rf"\nok \d+ - {name}\w+\n")

    def test_the_upload_goes_on_while_the_host_waits_for_a_panel(self):
        self.execute(self.PROGRAM, "once", FAKECUDA_TRACE="trace")
        trace = (self.folder / "trace").read_text()
        lookups = "(cudaPointerGetAttributes\n|cudaGetDevice\n)*"
        self.assertRegex(trace, f"cudaEventQuery\n{lookups}cudaEventSynchronize\ncudaMemcpyAsync")

    def test_a_failure_anywhere_is_never_taken_for_a_result(self):
        """The program's status is 0 for the GPU's right answer, 3 for the CPU's, and 4 for none."""
        for where in [], ["device"], ["split"]:
            self.execute(self.PROGRAM, "once", *where, FAKECUDA_TRACE="trace")
            calls = (self.folder / "trace").read_text().split()
            found = {2: set(), 999: set()}
            for number in range(len(calls), 0, -STRIDE):
                for code, statuses in found.items():
                    env = {
                        **ENVIRONMENT,
                        "FAKECUDA_FAIL": str(number),
                        "FAKECUDA_STATUS": str(code),
                    }
                    done = subprocess.run(
                        [self.PROGRAM, "once", *where], env=env, capture_output=True
                    )
                    statuses.add(done.returncode)
            self.assertEqual((found[2] - {0, 2}, found[999] - {0, 2}), ({3, 4}, {4}), where)
