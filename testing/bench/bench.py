"""`make bench`: xhpl beside its fastest peers, in one run on one machine, as Markdown tables.

Usage: bench.py BUILD-FOLDER [PART...]

On a GPU the parts are native, product, emulated, paths, together, transports, mxp, offload, lapack,
accept and large; all but the last two run unless some are named. Without a GPU the one part is cpu,
which needs Debian's hpcc.
"""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import mixed
import site_parts
from launching import MPIRUN, Record, fastest_test, mps_daemon, records, run, settings

BUILD = Path(sys.argv[1]).resolve()
XHPL = BUILD / "xhpl"
SAMPLE = Path(__file__).resolve().parents[2] / "HPL.dat.sample"
ONE_CONNECTION = "CUDA_DEVICE_MAX_CONNECTIONS=1"  # as sites export it for training jobs


def fastest(*args: object, ranks: int = 1, env: Sequence[str] = ()) -> Record:
    return fastest_test(XHPL, *args, ranks=ranks, env=env)


def peers(*args: object) -> dict[str, float]:
    lines = run([BUILD / "peers", *args]).splitlines()
    return {name: float(rate) for name, rate in map(str.split, lines)}


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def tera(gflops: float) -> str:
    return f"{gflops / 1000:.2f}"


@cache
def dgemm_rate() -> float:
    return peers("dgemm", 1)["dgemm"]


@cache
def largest_order(*flags: str) -> int:
    plan = next(r for r in records(XHPL, "--auto", "--dry-run", *flags) if r["record"] == "plan")
    return int(plan["n"][0])


def orders_up_to(wanted: Sequence[int], *flags: str) -> list[int]:
    return sorted({min(n, largest_order(*flags)) for n in wanted})


def solve_row(n: int, *flags: str) -> tuple[float, list[object]]:
    """Short solves are noisy, so they get the best of three, as cuSOLVER does."""
    test = fastest("-N", n, "--repeat", 3 if n <= 32768 else 1, *flags)
    joules = sum(gpu.get("joules", 0) for gpu in test["gpus"])
    return test["gflops"], [
        n,
        test["nb"],
        f"{test['seconds']:.4g}",
        tera(test["gflops"]),
        f"{test['gflops'] / dgemm_rate():.3f}",
        f"{test['residual']:.5f}",
        f"{joules:.0f}" if joules else "-",
    ]


SOLVE_HEADER = ["N", "NB", "seconds", "TFLOP/s", "of DGEMM", "residual", "joules"]


def native() -> None:
    title = f"Native FP64. Sustained cuBLAS DGEMM: {tera(dgemm_rate())} TFLOP/s."
    orders = orders_up_to([4096, 8192, 16384, 32768, 65536, 98304])
    solves = [solve_row(n) for n in orders]
    seconds = float(str(solves[-1][1][2]))
    held = peers("dgemm", seconds)["dgemm"]
    getrf = peers("getrf", *orders)
    rows = [
        [*row, tera(getrf[f"getrf-{n}"]), f"{rate / getrf[f'getrf-{n}']:.2f}"]
        for n, (rate, row) in zip(orders, solves)
    ]
    table(title, [*SOLVE_HEADER, "cuSOLVER", "times cuSOLVER"], rows)
    print(
        f"\nHeld for as long as the last solve, DGEMM gives {tera(held)} TFLOP/s; "
        f"that solve reaches {solves[-1][0] / held:.3f} of it."
    )


def product() -> None:
    """Our own DGEMM, by itself and under the solver."""
    yardstick = dgemm_rate()
    rate = peers("product")
    rows = [
        [k, tera(ours), tera(theirs), f"{ours / theirs:.3f}", f"{ours / yardstick:.3f}"]
        for k in (int(name[5:]) for name in rate if name.startswith("ours-"))
        for ours, theirs in [(rate[f"ours-{k}"], rate[f"cublas-{k}"])]
    ]
    title = "HPL_dgemm on device operands of order 32768, in TFLOP/s."
    table(title, ["k", "HPL_dgemm", "cuBLAS", "ratio", "of DGEMM"], rows)
    n = orders_up_to([65536])[0]
    rows = [
        [gemm, *solve_row(n, "-NB", nb, "--gemm", gemm)[1]]
        for nb in ("193", "233", "256", "1024", "2048")
        for gemm in ("auto", "cublas")
    ]
    table("Solves with it and without.", ["`--gemm`", *SOLVE_HEADER], rows)


def emulated_share(test: Record) -> float:
    flops = {route: float(use["flops"]) for route, use in test["routes"].items()}
    return flops["emulated"] / sum(flops.values())


def emulated() -> None:
    flags: tuple[str, ...] = ("--math", "emulated")
    title = f"--math emulated. Sustained cuBLAS DGEMM: {tera(dgemm_rate())} TFLOP/s."
    orders = orders_up_to([32768, 65536, 86016], *flags)
    table(title, SOLVE_HEADER, [solve_row(n, *flags)[1] for n in orders])
    reduced = solve_row(orders[-1], *flags, "--mantissa-bits", "46")[1]
    table("With `--mantissa-bits 46`.", SOLVE_HEADER, [reduced])
    n = min(65536, orders[-1] * 4 // 5)
    shape = [*flags, "-N", n, "--timeout", "1m"]
    tests = {"1 x 1": fastest(*shape)}
    tests["built without Hopper's kernels"] = fastest_test(BUILD / "xhpl-portable", *shape)
    tests["under the profile `l40s`"] = fastest(*shape, env=["HPL_GPU_PROFILE=l40s"])
    with mps_daemon() as variables:
        env = settings(variables)
        tests["2 x 2, under MPS"] = fastest(*shape, "-P", 2, "-Q", 2, ranks=4, env=env)
    rows = [
        [name, tera(rate), f"{rate / tests['1 x 1']['gflops']:.3f}", f"{emulated_share(test):.4f}"]
        for name, test in tests.items()
        for rate in [test["gflops"]]
    ]
    table(f"Other ways at N={n}.", ["way", "TFLOP/s", "of 1 x 1", "share emulated"], rows)


def paths() -> None:
    n = orders_up_to([65536])[0]
    cases = [
        ("1 x 1, resident", n, 1, ""),
        (f"N={n + 1}", n + 1, 1, ""),
        ("`--force-exchange`, pivots relayed by the host", n, 1, "--force-exchange"),
        ("1 x 2, both ranks on this GPU, without MPS", n, 2, "-P 1 -Q 2"),
        ("`--gpu-memory 24G`, split", n, 1, "--gpu-memory 24G"),
        ("`--verify-updates`", n, 1, "--verify-updates"),
        ("`--no-telemetry`", n, 1, "--no-telemetry"),
        ("`--progress on`", n, 1, "--progress on"),
        ("1 x 1, resident, again", n, 1, ""),
    ]
    rates = [
        fastest("-N", order, "-NB", 2048, *flags.split(), ranks=ranks)["gflops"]
        for _, order, ranks, flags in cases
    ]
    plain = (rates[0] + rates[-1]) / 2
    rows = [[case[0], tera(rate), f"{rate / plain:.3f}"] for case, rate in zip(cases, rates)]
    table(f"Other paths at N={n}, NB=2048.", ["path", "TFLOP/s", "of resident"], rows)
    shape = ["-N", n // 2, "--repeat", 5]
    rate = {
        "plain": fastest(*shape)["gflops"],
        "`--trace`": fastest(*shape, "--trace", "trace.json")["gflops"],
        "`CUDA_DEVICE_MAX_CONNECTIONS=1`": fastest(*shape, env=[ONE_CONNECTION])["gflops"],
    }
    rows = [[name, tera(each), f"{each / rate['plain']:.3f}"] for name, each in rate.items()]
    table(f"The best of five at N={n // 2}.", ["with", "TFLOP/s", "of plain"], rows)


def visible_gpus() -> int:
    findings = [r for r in records(XHPL, "-N", 1, "--dry-run") if r.get("kind") == "idle_gpus"]
    return 1 + sum(int(re.findall(r"idle_gpus=(\d+)", r["message"])[0]) for r in findings)


def grid_table(title: str, tests: Sequence[Record], gpus: Callable[[Record], int]) -> None:
    """Each rate for one GPU, beside the best of the tests on 1 x 1."""
    best = max(test["gflops"] for test in tests if test["p"] * test["q"] == 1)
    rows = [
        [
            f"{test['p']} x {test['q']}",
            test["n"],
            test["nb"],
            test["transport"] if test["p"] * test["q"] > 1 else "-",
            f"{test['seconds']:.3f}",
            tera(test["gflops"]),
            tera(test["gflops"] / gpus(test)),
            f"{test['gflops'] / gpus(test) / best:.3f}",
            f"{test['residual']:.5f}",
        ]
        for test in tests
    ]
    header = ["grid", "N", "NB", "transport", "seconds", "TFLOP/s", "for each GPU", "of one rank"]
    table(title, [*header, "residual"], rows)


def together() -> None:
    """Several ranks: on all GPUs if there are several, and else side by side on the one."""
    if (count := visible_gpus()) > 1:
        grids = [(1, 1), *((p, count // p) for p in range(1, count + 1) if count % p == 0)]
        tests = [fastest("--auto", "-P", p, "-Q", q, ranks=p * q) for p, q in grids]
        grid_table(f"On {count} GPUs, each filled.", tests, lambda test: test["p"] * test["q"])
        return
    shape = ["-N", min(65536, largest_order() * 2 // 3), "-NB", 2048, "--timeout", "1m"]
    tests = [fastest(*shape)]
    with mps_daemon() as variables:
        env = settings(variables)
        for p, q in (2, 1), (1, 4), (2, 2), (2, 4):
            tests.append(fastest(*shape, "-P", p, "-Q", q, ranks=p * q, env=env))
    grid_table("Ranks side by side on one GPU, under MPS.", [*tests, fastest(*shape)], lambda _: 1)


def transports() -> None:
    table(*site_parts.transports(BUILD, min(32768, largest_order() // 2)))


def accept() -> None:
    table(*site_parts.acceptance(BUILD))


def mxp() -> None:
    table(*mixed.measure(BUILD, largest_order("--mxp")))


def offload() -> None:
    rate = peers("offload", 16384)
    ours, theirs = rate["offload"], rate["cublasxt"]
    table(
        "HPL_dgemm on pageable host operands, in TFLOP/s.",
        ["order", "HPL_dgemm", "cuBLASXt", "ratio"],
        [[16384, tera(ours), tera(theirs), f"{ours / theirs:.2f}"]],
    )
    rate = peers("crossover")
    orders = [int(name[4:]) for name in rate if name.startswith("cpu-")]
    table(
        "The crossover, in GFLOP/s.",
        ["order", *map(str, orders)],
        [
            [side.upper(), *(f"{rate[f'{side}-{n}']:.0f}" for n in orders)]
            for side in ("cpu", "gpu")
        ],
    )
    slower = [n for n in orders if rate[f"gpu-{n}"] < rate[f"cpu-{n}"]]
    if slower:
        n = slower[-1]
        print(f"\nThe CPU is faster up to order {n}, which is {2 * n**3:.1e} flops.")


NUMPY_SOLVE = """
import timeit, numpy
a = numpy.random.default_rng(1).random((16384, 16384))
print(min(timeit.repeat(lambda: numpy.linalg.solve(a, a[0]), number=1, repeat=2)))
"""


def lapack() -> None:
    orders = orders_up_to([2048, 8192, 32768])
    rate = peers("lapack", *orders)
    rows = [
        [place, n, tera(ours), tera(theirs), f"{ours / theirs:.2f}"]
        for place in ("device", "host")
        for n in orders
        for ours, theirs in [(rate[f"ours-{place}-{n}"], rate[f"cusolver-{place}-{n}"])]
    ]
    title = "LU of a column-major matrix, in TFLOP/s. From pageable host memory, the copies count."
    table(title, ["matrix on", "order", "hplgpu_dgetrf", "cuSOLVER", "times cuSOLVER"], rows)
    host_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    n = min(98304, largest_order(), int((0.6 * host_bytes / 8) ** 0.5))
    split = peers("split", n)["split"]
    title = "A host matrix of 1.5 times the device memory allowed."
    table(
        title, ["order", "TFLOP/s", "of DGEMM"], [[n, tera(split), f"{split / dgemm_rate():.3f}"]]
    )
    if not importlib.util.find_spec("numpy"):
        print("\nThis Python has no NumPy, so numpy.linalg.solve was not timed.")
        return
    preloaded = [f"LD_PRELOAD={BUILD / 'libhplgpu-blas.so'}", "HPL_GPU_REQUIRE=1"]
    seconds = [
        float(run(["env", *env, sys.executable, "-c", NUMPY_SOLVE])) for env in ([], preloaded)
    ]
    title = "numpy.linalg.solve at order 16384, in seconds."
    table(title, ["alone", "under libhplgpu-blas.so"], [[f"{each:.2f}" for each in seconds]])


def large() -> None:
    """Needs about 45 GB of host memory."""
    start = time.monotonic()
    row = solve_row(120000, "--gpu-memory", "78G")[1]
    wall = f"{time.monotonic() - start:.0f}"
    table(
        "A matrix of 115 GB, with 78 GiB of the GPU's memory.",
        [*SOLVE_HEADER, "whole command, s"],
        [[*row, wall]],
    )


def cpu() -> None:
    """Both read one file and link one OpenBLAS. They take many turns, since CPUs are noisy."""
    if not shutil.which("hpcc"):
        sys.exit("The CPU benchmark compares with hpcc: install Debian's package of that name.")
    lines = SAMPLE.read_text().splitlines()
    lines[4:8] = ["1", "5000", "1", "192"]
    lines[11] = "2"
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        settings, output = Path(folder, "hpccinf.txt"), Path(folder, "hpccoutf.txt")
        settings.write_text("\n".join([*lines, "", "0", "1", "0", "1", ""]))
        for _ in range(9):
            ours.append(fastest("--backend", "cpu", settings, ranks=2)["gflops"])
            run([*MPIRUN, "-np", 2, "--bind-to", "none", "hpcc"], folder)
            found = re.findall(r"HPL_Tflops=(\S+)", output.read_text())
            if "Success=0" in output.read_text():
                sys.exit("hpcc failed its own checks")
            theirs.append(1000 * float(found[-1]))
    a, b = statistics.median(ours), statistics.median(theirs)
    spread = f"xhpl ran from {min(ours):.1f} to {max(ours):.1f}"
    table(
        "On the CPU, in GFLOP/s: the median of nine runs each.",
        ["N", "NB", "grid", "xhpl", "hpcc's HPL", "ratio"],
        [[5000, 192, "1 x 2", f"{a:.1f}", f"{b:.1f}", f"{a / b:.2f}"]],
    )
    print(f"\n{spread}, and hpcc from {min(theirs):.1f} to {max(theirs):.1f}.")


def main() -> None:
    usual = (native, product, emulated, paths, together, transports, mxp, offload, lapack)
    parts = {part.__name__: part for part in (*usual, accept, large, cpu)}
    machine = records(XHPL, "-N", 1, "--dry-run")[0]
    gpu = machine["ranks"][0]["gpu"]
    names = sys.argv[2:] or [part.__name__ for part in (usual if gpu else [cpu])]
    if not set(names) <= set(parts):
        sys.exit(__doc__)
    print(gpu["name"] if gpu else "No GPU", f"with {os.cpu_count()} CPUs")
    print(", ".join(f"{name} {version}" for name, version in machine["libraries"].items()))
    for name in names:
        parts[name]()


if __name__ == "__main__":
    main()
