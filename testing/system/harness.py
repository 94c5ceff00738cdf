"""Runs xhpl as a user would, and reads what it wrote. Run as a program, it runs the unittest cases
of one file and prints TAP.

`make check` sets XHPL_BUILD (the build folder) and MPIRUN.
"""

import contextlib
import fcntl
import functools
import importlib
import json
import math
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

BUILD = Path(os.environ.get("XHPL_BUILD", "build")).resolve()
SOURCE = Path(__file__).resolve().parents[2]
DATA = SOURCE / "testing/data"
# Other projects' files, which are not part of this one; tests that need them are skipped without.
SHARED = Path(os.environ.get("XHPL_REFERENCE_DATA", SOURCE.parent / "shared"))
MPIRUN = shlex.split(os.environ.get("MPIRUN", "mpirun"))
XHPL, FAKE = BUILD / "xhpl", BUILD / "xhpl-fake"

# Open MPI jobs share a folder under TMPDIR, which one that ends may remove under one that starts.
# Test files run side by side, so each has a TMPDIR of its own.
SCRATCH = tempfile.TemporaryDirectory()
os.environ["TMPDIR"] = SCRATCH.name

NOT_INHERITED = r"HPL_|FAKECUDA_|OMP_NUM|.*BLAS_NUM|SLURM_JOB_END|CUDA_LAUNCH_|CUDA_DEVICE_MAX"
NOT_INHERITED += r"|NCCL_(M.._P2P|CGA)"
ENVIRONMENT = {
    **{k: v for k, v in os.environ.items() if not re.match(NOT_INHERITED, k)},
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    # Looking for networks, and the pause before killing ranks, would be most of a test's time.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_ess_singleton_isolated": "1",
    # Half of the rest would go to loading plugins, and to BLAS threads that spin with no work.
    "OMPI_MCA_coll": "^adapt,han,inter,monitoring,sm,sync",
    "OMPI_MCA_osc": "sm",
    "PMIX_MCA_gds": "hash",
    "HWLOC_PLUGINS_PATH": "",
    "OPENBLAS_THREAD_TIMEOUT": "16",
}
# Every process would scan the PCI bus, which is slow in a virtual machine, to find no GPU on it.
if not Path("/dev/nvidiactl").exists():
    ENVIRONMENT["HWLOC_COMPONENTS"] = "-pci,-linux:pci,-linux:io"

SETTINGS = {
    "n": [100], "nb": [16], "pmap": 0, "p": [1], "q": [1], "threshold": 16.0, "pfact": [2],
    "nbmin": [4], "ndiv": [2], "rfact": [1], "bcast": [1], "depth": [1], "swap": 2,
    "swap_threshold": 64, "l1": 0, "u": 0, "equil": 1, "align": 8,
}  # fmt: skip
NORMS = ["norm_a_inf", "norm_a_1", "norm_x_inf", "norm_x_1", "norm_b_inf"]
GRIDS = {"p": [1, 2, 1, 3], "q": [1, 2, 3, 1]}


def dat(output="HPL.out", device=6, **changes):
    """The text of an HPL.dat."""
    lines = ["A test's input", "second title line", f"{output} output file", f"{device} device"]
    for key, value in {**SETTINGS, **changes}.items():
        if isinstance(value, list) and key != "q":
            lines.append(f"{len(value)} # of {key}")
        lines.append(f"{' '.join(map(str, value)) if isinstance(value, list) else value} {key}s")
    return "\n".join(lines) + "\n"


def launch(args, ranks=1, program=XHPL, env=None, rank_env=None):
    """The command line. `rank_env` maps a rank to variables of its own."""
    command = list(MPIRUN) if ranks else []
    for rank in range(max(ranks, 1)):
        variables = {**(env or {}), **(rank_env or {}).get(rank, {})}
        command += [":"] * (rank > 0) + ["-np", "1"] * (ranks > 0)
        command += ["env", *(f"{k}={v}" for k, v in variables.items()), program, *args]
    return [word if isinstance(word, bytes) else str(word) for word in command]


class Run:
    """A run of xhpl in a folder of its own. With ranks=0 there is no launcher."""

    def __init__(self, *args, text=None, wait=True, prefix=(), **how):
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)
        if text is not None:
            (self.folder / "HPL.dat").write_bytes(text.encode() if isinstance(text, str) else text)
        self.command = [*prefix, *launch(["--json", "run.json", *args], **how)]
        with open(self.folder / "out", "w") as out, open(self.folder / "err", "w") as err:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=ENVIRONMENT, stdin=subprocess.DEVNULL,
                stdout=out, stderr=err, start_new_session=True,
            )  # fmt: skip
        if wait:
            self.wait()

    def __del__(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self._folder.cleanup()

    def wait(self):
        self.status = self.process.wait(timeout=300)
        return self

    def read(self, name):
        path = self.folder / name
        return path.read_text(errors="replace") if path.exists() else ""

    @property
    def out(self):
        return self.read("out")

    @property
    def err(self):
        return self.read("err")

    def records(self, kind):
        lines = self.read("run.json").split("\n")[:-1]
        return [r for r in map(json.loads, lines) if r["record"] == kind]

    @property
    def tests(self):
        return self.records("test")

    def __str__(self):
        return f"{self.command}\n{self.out[-2500:]}\n{self.err[-2500:]}"


def wait_until(condition, run):
    deadline = time.monotonic() + 120
    while not condition():
        if run.process.poll() is not None or time.monotonic() > deadline:
            raise AssertionError(f"it never happened: {run}")
        time.sleep(0.02)


def meddle(how=None, at=1, depth=61, log=None):
    """The environment that preloads meddler.c, which explains these."""
    env = {"LD_PRELOAD": BUILD / "meddler.so", "MEDDLE_AT": at, "MEDDLE_DEPTH": depth}
    return {**env, **({"MEDDLE": how} if how else {}), **({"MEDDLE_LOG": log} if log else {})}


def on_nodes(*nodes):
    """Arguments of Run for one rank on each of these nodes: on_nodes(0, 0, 1, 1) is two of two.
    On the stand-in, each node has GPUs of its own."""
    rank_env = {
        rank: {"LD_PRELOAD": BUILD / "meddler.so", "MEDDLE_NODE": node, "FAKECUDA_FIRST": 16 * node}
        for rank, node in enumerate(nodes)
    }
    return {"ranks": len(nodes), "rank_env": rank_env}


def made_up_sockets(folder):
    """The environment in which hwloc finds GPU 0 next to processor 1, and GPU 1 next to 0."""

    def sets(mask):
        nodes = 'nodeset="0x1" complete_nodeset="0x1"'
        return f'cpuset="{mask:#x}" complete_cpuset="{mask:#x}" {nodes}'

    packages = "".join(
        f'<object type="Package" os_index="{cpu}" {sets(1 << cpu)}>'
        f'<object type="PU" os_index="{cpu}" {sets(1 << cpu)}/>'
        f'<object type="PCIDev" pci_busid="0000:{0x11 - cpu:02x}:00.0" '
        'pci_type="0302 [10de:2330] [10de:16c1] a1"/></object>'
        for cpu in (0, 1)
    )
    machine = folder / "machine.xml"
    machine.write_text(
        '<?xml version="1.0" encoding="UTF-8"?>\n<topology version="2.0">'
        f'<object type="Machine" os_index="0" {sets(3)} '
        'allowed_cpuset="0x3" allowed_nodeset="0x1">'
        f'<object type="NUMANode" os_index="0" {sets(3)}/>{packages}</object></topology>\n'
    )
    return {"HWLOC_XMLFILE": machine, "HWLOC_COMPONENTS": "xml,stop"}


def meddler_lines(run, log, kind):
    lines = map(str.split, run.read(log).splitlines())
    return [tuple(map(int, words[1:])) for words in lines if words[0] == kind]


def built_with(feature):
    return f"#define HAVE_{feature} 1" in (BUILD / "config.h").read_text()


@functools.cache
def has_gpu():
    return Run("-N", "1", "--dry-run", "--backend", "gpu", ranks=0).status == 0


def needs_gpu(test):
    return unittest.skipUnless(has_gpu(), "no GPU")(test)


needs_fake = unittest.skipUnless(FAKE.exists(), "built without CUDA")
needs_shared = unittest.skipUnless((SHARED / "hpl-dat").exists(), "no reference data")


@functools.cache
def plain_norms(n, matrix=None):
    """The five norms, from the definition of the matrix and Gaussian elimination as taught.
    `matrix` names one of HPL-MxP's."""
    state, columns = 100, []
    for _ in range(n + 1):
        columns.append([])
        for _ in range(n):
            state = (6364136223846793005 * state + 1) % 2**64
            columns[-1].append(0.5 - state / 2**64)
    for i, row in enumerate(list(zip(*columns)) if matrix else []):
        shifted = row[i] + max(math.sqrt(n) / 3, 8)
        columns[i][i] = shifted if matrix == "shifted" else sum(map(abs, row[:n]))
    rows = [list(row) for row in zip(*columns)]
    a_inf = max(sum(map(abs, row[:n])) for row in rows)
    a_1 = max(sum(map(abs, column)) for column in columns[:n])
    for k in range(n):
        pivot = max(range(k, n), key=lambda i, k=k: abs(rows[i][k]))
        rows[k], rows[pivot] = rows[pivot], rows[k]
        for i in range(k + 1, n):
            factor = rows[i][k] / rows[k][k]
            rows[i][k:] = [a - factor * b for a, b in zip(rows[i][k:], rows[k][k:])]
    x = [0.0] * n
    for i in reversed(range(n)):
        x[i] = (rows[i][n] - sum(rows[i][j] * x[j] for j in range(i + 1, n))) / rows[i][i]
    values = [a_inf, a_1, max(map(abs, x)), sum(map(abs, x)), max(map(abs, columns[n]))]
    return dict(zip(NORMS, values))


@functools.cache
def published_norms():
    header, *rows = (
        line.split("\t") for line in (DATA / "reference-norms.tsv").read_text().splitlines()
    )
    header = [name.strip() for name in header]
    return {int(r[0]): {k: float(v) for k, v in zip(header[1:], r[1:]) if v.strip() != "-"}
            for r in rows}  # fmt: skip


class Case(unittest.TestCase):
    def new_folder(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def exits(self, run, status, *messages):
        self.assertEqual(run.status, status, run)
        for message in messages:
            self.assertRegex(run.out + run.err, message)

    def passes(self, run, count, placement=None, norms=None):
        """All tests passed where they were meant to run, with the norms that `norms(n)` gives."""
        self.exits(run, 0)
        self.assertEqual([t["verdict"] for t in run.tests], ["passed"] * count, run)
        for test in run.tests:
            if placement:
                self.ran_on(test, placement)
            for key, value in (norms(test["n"]) if norms and test["n"] else {}).items():
                self.assertTrue(math.isclose(test[key], value, rel_tol=1e-6, abs_tol=1e-6), test)

    def ran_on(self, test, placement):
        flops = {route: use["flops"] for route, use in test["routes"].items()}
        route = {"cpu": "cpu", "host": "offload"}.get(placement, "device")
        self.assertEqual(test["backend"], "cpu" if placement == "cpu" else "gpu")
        self.assertEqual(test["placement"], "host" if placement == "cpu" else placement)
        if test["n"]:
            self.assertGreater(flops[route], 0, test)
        if placement != "host":
            self.assertEqual(flops[route], sum(flops.values()), test)


def each_case(suite):
    for item in suite:
        yield from each_case(item) if isinstance(item, unittest.TestSuite) else [item]


@contextlib.contextmanager
def locked(name, exclusive=True):
    with open(BUILD / name, "a+") as lock:
        with contextlib.suppress(OSError):  # some clusters' file systems have no locks
            fcntl.flock(lock, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield


def make(target):
    """For what `make check` does not build. Two files' targets may share objects."""
    with locked("make.lock"):
        command = ["make", "-s", f"-j{os.cpu_count()}", target]
        subprocess.run(command, cwd=BUILD, env={**ENVIRONMENT, "MAKEFLAGS": ""}, check=True)


def runs_alone(case):
    """Files run side by side, but a case may ask that no other test runs beside it."""
    return getattr(case, "alone", False) and not getattr(case, "__unittest_skip__", False)


def main(path):
    module = importlib.import_module(Path(path).stem)
    # One that runs alone may wait until all other files have ended, so it comes last in its own.
    cases = sorted(
        each_case(unittest.defaultTestLoader.loadTestsFromModule(module)), key=runs_alone
    )
    print(f"1..{len(cases)}", flush=True)
    seconds = 0
    for number, case in enumerate(cases, 1):
        result = unittest.TestResult()
        with locked("tests.lock", exclusive=runs_alone(case)):
            start = time.monotonic()
            case.run(result)
            seconds += time.monotonic() - start
        for _, trace in (result.errors + result.failures)[:3]:
            print("# " + trace.replace("\n", "\n# "))
        skip = f" # SKIP {result.skipped[0][1]}" if result.skipped else ""
        verdict = "ok" if result.wasSuccessful() else "not ok"
        print(f"{verdict} {number} - {case.id().split('.', 1)[1]}{skip}", flush=True)
    print(f"# seconds={seconds:.0f}")


if __name__ == "__main__":
    main(sys.argv[1])
