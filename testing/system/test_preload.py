"""Unchanged programs under libhplgpu-blas.so."""

import importlib.util
import re
import shlex
import shutil
import signal
import sys
import unittest
from pathlib import Path

from harness import BUILD, dat, needs_fake
from preload_case import (
    CLIENT,
    CLIENT_OBJECT,
    FAKE,
    ILP64,
    JULIA,
    LP64,
    PROGRAMS,
    REAL,
    SCHEMES,
    NoGpu,
    Preloaded,
    RealGpu,
    output_of,
    toy,
)

TESTERS = next((path.parent for path in Path("/usr/lib").glob("*/blas/xblat3d")), None)
MAKEFILE = (BUILD / "Makefile").read_text()
BLAS_LIBS = shlex.split(" ".join(re.findall(r"^(?:LDFLAGS|BLAS_LIBS) = (.*)", MAKEFILE, re.M)))
SMALL, LARGE = 2 * 8**3, 2 * 300**3
# For a module, and the way that the pool ends.
POOL = """
import ctypes, multiprocessing
def work():
    return ctypes.CDLL("{}").run(ctypes.c_long(3))
pool = multiprocessing.get_context("fork").Pool(1)
assert pool.apply(work) == pool.apply(work) == 4
pool.{}()
pool.join()
"""


needs_shared_blas = unittest.skipUnless(
    " U cblas_dgemm" in output_of("nm", "-D", CLIENT), "the BLAS is linked statically"
)


def with_hidden(*names):
    """A script's start: multiply(), and functions that the library hides, found by their distance
    from dgemm_."""
    at = {words[-1]: words[0] for words in map(str.split, output_of("nm", FAKE).splitlines())}
    return f"""
from ctypes import *
lib, x, one = CDLL("{FAKE}"), (c_double * 2)(3), c_double(1)
base = cast(lib.dgemm_, c_void_p).value - 0x{at["dgemm_"]}
def multiply():
    lib.cblas_dgemm(101, 111, 111, 1, 1, 1, one, x, 1, x, 1, one, byref(x, 8), 1)
""" + "".join(f"{name} = CFUNCTYPE(c_void_p)(base + 0x{at[name]})\n" for name in names)


class Programs:
    """Each is run with the library on the stand-in, on a GPU, and with no GPU."""

    def took_every_call(self, counts):
        for cpu, gpu in counts:
            self.assertEqual((cpu > 0, gpu > 0), (not self.on_gpu, self.on_gpu), self.err)

    @needs_shared_blas
    def test_cblas_with_every_option_in_both_orders(self):
        self.assertEqual(self.client("options", HPL_GPU_THRESHOLD=0), self.split(0, 40))

    @needs_shared_blas
    def test_threads(self):
        self.assertEqual(self.client("threads"), self.split(400, 4))

    @needs_shared_blas
    @unittest.skipUnless(shutil.which("gfortran"), "no gfortran")
    def test_fortran(self):
        program = self.build("gfortran", PROGRAMS / "client.f90", *BLAS_LIBS)
        self.assertEqual(self.execute(program), self.split(1, 2))

    def test_every_name_with_its_integers_and_leading_dimensions_over_32_bits(self):
        script = f"""
for module, integer in {[(toy(scheme)[0], scheme[3]) for scheme in SCHEMES]}:
    print(CDLL(module).run(c_long(2**32 + 2 if integer == "long" else 3)))
"""
        counts = self.python(script, HPL_GPU_THRESHOLD=0)
        if "-1" in self.out:
            self.skipTest("32 GiB of address space cannot be had")
        self.assertEqual((self.out.split(), counts), (["4"] * 6, self.split(0, 24)))

    @unittest.skipUnless(importlib.util.find_spec("scipy"), "this Python has no NumPy and SciPy")
    def test_numpy_and_scipy(self):
        script = """
import numpy as np
from scipy.linalg import blas
for n in 8, 300:
    a, b = np.random.default_rng(n).integers(-4, 5, (2, n, n))
    assert (a.astype(float) @ b.T.astype(float) == a @ b.T).all()
    assert (blas.dgemm(2, a, b, trans_a=True) == 2 * a.T @ b).all()
    lower = np.tril(a, -1) + 256 * np.eye(n, dtype=int)
    assert abs(blas.dtrsm(1, lower, lower @ b, lower=True) - b).max() < 1e-12
"""
        self.assertEqual(self.python(script), self.split(3, 3))

    @unittest.skipUnless(TESTERS, "no libblas-test")
    def test_the_reference_testers_with_their_error_exits(self):
        """Over the reference BLAS, whose CBLAS calls dgemm_ and dtrsm_ in its turn."""
        for tester, data, passes in ("xblat3d", "dblat3.in", 2), ("xdcblat3", "din3", 3):
            text = (TESTERS / data).read_text()
            counts = self.execute(
                TESTERS / tester, text=text, HPL_GPU_THRESHOLD=0, LD_LIBRARY_PATH=TESTERS
            )
            log = self.out + "".join(path.read_text() for path in self.folder.glob("*.out"))
            prefix = "cblas_" * (passes == 3)
            for name in "dgemm", "dtrsm":
                passed = re.findall(rf"^ {prefix}{name} +PASSED THE (.*)", log, re.M | re.I)
                self.assertEqual((len(passed), passed[0]), (passes, "TESTS OF ERROR-EXITS"), log)
            self.assertNotRegex(log, r"\*\*\*|FAIL")
            self.took_every_call(counts)
            self.assertGreater(sum(counts[0]), 5000)

    @unittest.skipUnless(shutil.which("hpcc"), "no hpcc")
    def test_hpcc(self):
        text = dat(n=[200], nb=[32], q=[2]) + "\n0\n1\n0\n1\n"
        (self.folder / "hpccinf.txt").write_text(text)
        counts = self.execute("hpcc", ranks=2, HPL_GPU_THRESHOLD=0)
        log = (self.folder / "hpccoutf.txt").read_text()
        self.assertIn("\nSuccess=1\n", log)
        self.assertRegex(log, r"\|\|Ax-b\|\|_oo.* PASSED")
        self.assertNotIn("FAILED", log)
        self.assertEqual(len(counts), 2)
        self.took_every_call(counts)


@needs_fake
class OnTheStandIn(Programs, Preloaded):
    pass


class OnAGpu(Programs, RealGpu):
    pass


class WithoutAGpu(Programs, NoGpu):
    @needs_shared_blas
    def test_it_says_so_once_unless_a_gpu_is_required(self):
        self.client("small", HPL_GPU_REPORT=0)
        self.assertEqual(self.err, "")
        self.client("large large", HPL_GPU_REPORT="")
        self.assertRegex(self.err, r"^hplgpu: large calls stay on the CPU, because .+\n$")
        self.client("small", HPL_GPU_REQUIRE=1, status=4)
        self.assertRegex(self.err, r"^hplgpu: HPL_GPU_REQUIRE is set, but .+\n$")

    def test_it_brings_no_blas_and_leaves_other_programs_alone(self):
        self.execute("sh", "-c", "cat /proc/$$/maps", LD_BIND_NOW=1, HPL_GPU_REQUIRE=1)
        self.assertIn(REAL.name, self.out)
        self.assertNotRegex(
            self.out.replace(REAL.name, ""), r"/lib\w*(blas|blis|mkl|mpi|cuda)\w*\.so"
        )
        names = output_of("nm", "-D", "--defined-only", REAL).split()[2::3]
        served = [
            name
            for prefix, suffix, c_suffix, _ in SCHEMES
            for routine in ("dgemm", "dtrsm")
            for name in (f"{prefix}{routine}{suffix}", f"{prefix}cblas_{routine}{c_suffix}")
        ]
        lapack = "dgetrf", "dgetrs", "dgesv"
        served += [
            prefix + routine + suffix for prefix, suffix, *_ in SCHEMES for routine in lapack
        ]
        self.assertEqual(set(names), {*served, "dlclose", "_exit"})

    @needs_shared_blas
    def test_bad_settings_are_named(self):
        for name in "HPL_GPU_THRESHOLD", "HPL_GPU_REPORT", "HPL_GPU_REQUIRE", "SLURM_LOCALID":
            self.client("large", status=1, **{name: "yes"})
            self.assertRegex(self.err, f'^hplgpu: {name}: expected .*, found "yes"\n$')

    @needs_shared_blas
    def test_linked_ahead_of_the_blas(self):
        link = ["cc", CLIENT_OBJECT, "-pthread", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}"]
        program = self.build(*link, "-Wl,--no-as-needed", "-lhplgpu-blas", *BLAS_LIBS, "-lm")
        self.assertEqual(self.execute(program, "options", LD_PRELOAD=""), [(40, 0)])
        program = self.build(*link, "-lhplgpu-blas", "-lm")
        self.execute(program, "small", LD_PRELOAD="", status=1)
        self.assertRegex(self.err, "no BLAS with cblas_dgemm: .*--no-as-needed")

    @needs_shared_blas
    def test_a_blas_that_an_interpreter_has_loaded_privately(self):
        module = self.build("cc", "-shared", CLIENT_OBJECT, *BLAS_LIBS, "-lm")
        script = f"from ctypes import *; CDLL('{module}').main(2, (c_char_p * 2)(b'', b'options'))"
        self.assertEqual(self.execute(sys.executable, "-c", script), [(40, 0)])

    def test_a_blas_that_the_program_closes_and_opens_again(self):
        (self.folder / "blas.c").write_text("void cblas_dgemm(void) {}")
        blas = self.build("cc", "-shared", "-fPIC", self.folder / "blas.c")
        script = f"""
from ctypes import *
from _ctypes import dlclose
for _ in range(2):
    blas = CDLL("{blas}", RTLD_GLOBAL)
    CDLL(None).cblas_dgemm(0, 0, 0, 0, 0, 0)
    dlclose(blas._handle)
    assert "{blas}" in open("/proc/self/maps").read()
"""
        self.assertEqual(self.execute(sys.executable, "-c", script), [(0, 0)])


class Callers(Preloaded):
    """Small calls, which need no GPU. The stand-in would bring a global BLAS of its own."""

    library = REAL

    def test_each_module_reaches_its_own_blas_whichever_came_first(self):
        for schemes in SCHEMES, SCHEMES[::-1]:
            script = f"""
modules = [CDLL(path) for path in {[toy(scheme)[0] for scheme in schemes]}]
print(*(module.run(c_long(3)) for module in modules + modules))
print(*(c_int.in_dll(module, "toy_calls").value for module in modules))
"""
            self.assertEqual(self.python(script), [(48, 0)])
            self.assertEqual(self.out.split(), ["4"] * 12 + ["8"] * 6)

    def test_a_global_blas_comes_first_unless_its_integers_differ(self):
        other = self.folder / "libother.so"
        shutil.copy(toy(LP64)[1], other)
        script = f"""
wide = CDLL("{toy(ILP64)[0]}")
other = CDLL("{other}", RTLD_GLOBAL)
narrow = CDLL("{toy(LP64)[0]}")
print(wide.run(c_long(3)), narrow.run(c_long(3)))
print(*(c_int.in_dll(library, "toy_calls").value for library in (wide, other, narrow)))
"""
        self.python(script)
        self.assertEqual(self.out.split(), ["4", "4", "4", "4", "0"])

    def test_a_module_may_be_unloaded_and_another_take_its_place(self):
        script = f"""
from _ctypes import dlclose
for module, blas in {[toy(ILP64), toy(LP64)]}:
    CDLL(blas)
for module, blas in {[toy(ILP64), toy(LP64)]}:
    loaded = CDLL(module)
    print(loaded.run(c_long(3)), c_int.in_dll(loaded, "toy_calls").value)
    dlclose(loaded._handle)
    assert module not in open("/proc/self/maps").read()
"""
        self.python(script)
        self.assertEqual(self.out.split(), ["4"] * 4)

    def test_a_caller_without_a_blas_is_refused_where_two_differ(self):
        load = f'CDLL("{toy(ILP64)[1]}"), CDLL("{toy(LP64)[1]}")'
        self.python(f"{load}, CDLL(None).cblas_dgemm(0, 0, 0, 0, 0, 0)", status=1)
        self.assertRegex(self.err, "^hplgpu: cblas_dgemm .* 32-bit .* 64-bit integers\n$")

    def test_a_trampoline_that_forwards_here_is_passed_over(self):
        (self.folder / "lbt.c").write_text(
            "void *forward; void *lbt_get_forward(void) { return forward; }\n"
            "void dgemm_64_(void) { __builtin_trap(); }\n"
        )
        trampoline = self.build("cc", "-shared", "-fPIC", self.folder / "lbt.c")
        script = f"""
ours = cast(CDLL(None).dgemm_64_, c_void_p).value
c_void_p.in_dll(CDLL("{trampoline}", RTLD_GLOBAL), "forward").value = ours
assert CDLL("{toy(JULIA)[0]}").run(c_long(3)) == 4
"""
        self.assertEqual(self.python(script), [(4, 0)])

    def test_a_process_with_a_blas_that_sent_no_call_is_told(self):
        blas = toy(LP64)[1]
        for report, require in (1, 0), (0, 1), (0, 0):
            self.python(f'CDLL("{blas}")', HPL_GPU_REPORT=report, HPL_GPU_REQUIRE=require)
            told = f"loaded {Path(blas).name}, but none of its calls came here" in self.err
            self.assertEqual(told, bool(report or require), self.err)
        self.assertEqual((self.python("", HPL_GPU_REQUIRE=1), self.err.count("\n")), ([(0, 0)], 1))

    def test_the_workers_of_a_closed_pool_report(self):
        (self.folder / "pool.py").write_text(POOL.format(toy(LP64)[0], "close"))
        counts = self.execute(sys.executable, "pool.py")
        self.assertEqual([count for count in counts if any(count)], [(8, 0)])

    def test_no_signal_is_caught_or_blocked(self):
        script = f"""
def signals():
    return [line for line in open("/proc/self/status") if line[:6] in ("SigCgt", "SigBlk")]
before = signals()
CDLL("{toy(LP64)[0]}").run(c_long(3))
assert signals() == before
"""
        self.assertEqual(self.python(script), [(4, 0)])

    def linked_by_a_library(self, source):
        (self.folder / "user.c").write_text(f"int run(long);\n{source}")
        needed = "-Wl,--no-as-needed", REAL, *toy(LP64), f"-Wl,-rpath,{BUILD}"
        library = self.build("cc", "-shared", "-fPIC", self.folder / "user.c", *needed)
        return library.rename(self.folder / "libuser.so")

    def test_only_a_library_of_the_programs_is_linked_with_it(self):
        library = self.linked_by_a_library("int user(void) { return run(3) != 4; }")
        (self.folder / "main.c").write_text("int user(void); int main(void) { return user(); }")
        program = self.build("cc", self.folder / "main.c", library)
        self.assertEqual(self.execute(program, LD_PRELOAD=""), [(4, 0)])

    def test_a_constructor_may_call_on_its_own_thread(self):
        library = self.linked_by_a_library("__attribute__((constructor)) void f(void) { run(3); }")
        self.assertEqual(self.python(f'CDLL("{library}")'), [(4, 0)])


@needs_fake
@needs_shared_blas
class Routing(Preloaded):
    def test_the_report_has_the_flops_of_each_side(self):
        self.client("small large small")
        self.assertEqual(
            self.err,
            f"hplgpu: cpu_calls=2 gpu_calls=1 cpu_flops={2 * SMALL} gpu_flops={LARGE} "
            "short_of_memory=0 gpu=0\n",
        )

    def test_only_large_calls_reach_cuda_with_or_without_the_report(self):
        trace = self.folder / "trace"
        for report in 0, 1:
            self.client("small options", FAKECUDA_TRACE=trace, HPL_GPU_REPORT=report)
            self.client("large", FAKECUDA_TRACE=trace, HPL_GPU_REPORT=report, HPL_GPU_THRESHOLD="")
            self.assertFalse(trace.exists())
            self.client("small large", FAKECUDA_TRACE=trace, HPL_GPU_REPORT=report)
            self.assertIn("cudaEventSynchronize", trace.read_text())
            trace.unlink()

    def test_it_does_not_depend_on_our_own_dgemm_which_it_never_uses(self):
        for env in {"FAKECUDA_OWN_GEMM_IDLE": 1}, {"HPL_GPU_GEMM": "own", "FAKECUDA_HOPPER": 0}:
            self.assertEqual(self.client("large", **env), [(0, 1)])

    def test_each_rank_takes_its_own_gpu_on_every_thread(self):
        self.client("threads", ranks=3, FAKECUDA_DEVICES=2, SLURM_LOCALID=0)
        self.assertEqual(sorted(report["gpu"] for report in self.reports), ["0", "0", "1"])
        for name in "SLURM_LOCALID", "MPI_LOCALRANKID":
            self.client("large", FAKECUDA_DEVICES=4, **{name: 7})
            self.assertEqual(self.reports[0]["gpu"], "3")

    def test_a_call_after_a_reset_of_the_gpu_ends_the_program(self):
        script = f"""{with_hidden("cudaDeviceReset")}
multiply()
cudaDeviceReset()
multiply()
"""
        self.execute(sys.executable, "-c", script, HPL_GPU_THRESHOLD=0, status=4)
        self.assertRegex(self.err, "^hplgpu: the program has reset the GPU.*\n$")

    def test_a_thread_keeps_the_gpu_that_it_had_or_its_lack_of_one(self):
        script = f"""{with_hidden("driver_context", "cudaSetDevice")}
for choose in False, True:
    assert not choose or cast(cudaSetDevice, CFUNCTYPE(c_int, c_int))(2) == 0
    before = driver_context()
    multiply()
    assert driver_context() == before and bool(before) == choose
assert x[1] == 18
"""
        env = {"HPL_GPU_THRESHOLD": 0, "FAKECUDA_DEVICES": 3, "SLURM_LOCALID": 1}
        self.assertEqual(self.execute(sys.executable, "-c", script, **env), [(0, 2)])
        self.assertEqual(self.reports[0]["gpu"], "1")

    def test_a_thread_keeps_its_floating_point_traps_and_flags(self):
        """The stand-in's arithmetic, on the caller's thread, plays that of NVIDIA's libraries."""
        self.assertEqual(self.client("traps"), [(0, 1)])

    def test_a_threshold_with_a_point_or_the_locales_comma(self):
        german = self.german()
        for threshold, counts in ("1.5e6", (0, 1)), ("1,5e6", (0, 1)), ("1.5e9", (1, 0)):
            found = self.client("locale large", HPL_GPU_THRESHOLD=threshold, **german)
            self.assertEqual((found, self.out.split()[1]), ([counts], "0,5"))

    def test_a_child_has_the_gpu_unless_its_parent_had(self):
        self.assertEqual(self.client("small fork large"), [(0, 1), (1, 1)])
        self.assertEqual(self.client("large fork small large"), [(2, 0), (1, 2)])
        self.assertRegex(self.err, "stay on the CPU, because this process was forked")
        self.client("large fork large", HPL_GPU_REQUIRE=1, status=4)
        self.assertRegex(self.err, "HPL_GPU_REQUIRE is set, but this process was forked")

    def test_a_worker_that_its_pool_terminates_has_told_of_its_gpu(self):
        (self.folder / "pool.py").write_text(POOL.format(toy(LP64)[0], "terminate"))
        for report in 0, 1:
            self.execute(sys.executable, "pool.py", HPL_GPU_THRESHOLD=0, HPL_GPU_REPORT=report)
            self.assertEqual(self.err.count("has made its first call on GPU 0\n"), report)

    def test_cuda_that_will_not_start_is_excused_only_in_a_child(self):
        """That is CUDA's answer after a fork, if the program itself had started it."""
        refuse = {"FAKECUDA_FAIL_NAME": "cudaGetDeviceCount", "FAKECUDA_STATUS": 3}
        self.assertEqual(self.client("fork large", status=4, **refuse), [(1, 0)])
        self.assertRegex(self.err, "(?s)was forked.*\nhplgpu: cudaGetDeviceCount: ")

    def test_small_calls_and_forks_do_not_wait_for_another_threads_large_call(self):
        for call in "cudaGetDeviceCount", "cudaEventSynchronize":
            hold = {"FAKECUDA_FAIL_NAME": call, "FAKECUDA_SIGNAL": int(signal.SIGUSR1)}
            self.assertEqual(self.client("meanwhile small large", **hold), [(2, 0), (102, 2)])

    def test_calls_after_cudas_exit_handlers_stay_on_the_cpu(self):
        self.assertEqual(self.client("last large"), [(1, 1)])


@needs_fake
@needs_shared_blas
class Failures(Preloaded):
    def test_calls_stay_on_the_cpu_while_memory_is_short(self):
        for megabytes in 1, 40, 70:
            plenty = f"FAKECUDA_MEMORY={128 << 20}"
            counts = self.client(
                f"large large {plenty} large large",
                FAKECUDA_MEMORY=megabytes << 20,
                HPL_GPU_REQUIRE=1,
            )
            self.assertEqual((counts, self.reports[0]["short_of_memory"]), ([(3, 1)], "3"))
            self.assertEqual(self.err.count("while memory is short"), 1)

    def test_each_call_of_cuda_may_fail(self):
        """Without memory a call goes to the CPU, unless it has begun to write its result."""
        self.client("large", FAKECUDA_TRACE="trace")
        calls = (self.folder / "trace").read_text().split()
        download = len(calls) - calls[::-1].index("cudaMemcpyAsync")
        last_product = len(calls) - calls[::-1].index("cublasDgemm_v2")
        self.assertGreater(download, last_product)
        for name in sorted(set(calls)):
            number = calls.index(name) + 1
            no_memory, broken = (3, 13) if name.startswith("cublas") else (2, 999)
            self.client("large", FAKECUDA_FAIL=number, FAKECUDA_STATUS=broken, status=4)
            named = (
                name.replace("_v2", "").replace("launch_", "").replace("kernels_load", "kernels")
            )
            self.assertRegex(self.err, f"^hplgpu: .*{named}.*: .*\n$")
            counts = self.client("large large", FAKECUDA_FAIL=number, FAKECUDA_STATUS=no_memory)
            self.assertEqual(counts, [(1, 1)], name)
        self.assertEqual(
            self.client("large", FAKECUDA_FAIL=last_product, FAKECUDA_STATUS=3), [(1, 0)]
        )
        self.client("large", FAKECUDA_FAIL=len(calls), FAKECUDA_STATUS=2, status=4)

    def test_a_card_that_computes_nothing_ends_the_program(self):
        self.client("large", FAKECUDA_IDLE_AFTER=0, status=4)
        self.assertIn("self-test", self.err)
