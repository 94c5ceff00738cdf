"""Draws a machine with faults from a seed, runs --accept on it, and says what is wrong with the
verdict. `python3 planted_faults.py FIRST COUNT` tries many, with XHPL_BUILD set."""

from __future__ import annotations

import random
import re
import signal
import sys
from collections import Counter
from dataclasses import dataclass, field

from harness import built_with
from machine_case import GEMMS, PATIENT, QUICK, UNITS, Health, links_to, machine, verdict_of

CALLS = [
    "cudaGetDeviceCount", "cublasCreate_v2", "cudaMemGetInfo", "cudaMalloc", "cudaFree",
    "cudaEventQuery", "cudaEventRecord", "cudaMemcpyAsync", "cublasDgemm_v2",
    "cublasGemmStridedBatchedEx", "launch_generate", "launch_factor_leaf", "launch_invert_leaf",
    "launch_seal", "ncclSend", "launch_memory_pass", "launch_sm_test", "cublasLtMatmul",
]  # fmt: skip
SENSORS = [
    Health.SICK, Health.MUTE, Health.HOT, Health.WORN, Health.XID, Health.REMAP_FAILED,
    Health.HALF_THE_LANES,
]  # fmt: skip


@dataclass
class Fault:
    kind: str
    rank: int
    settings: dict
    far_end: int | None = None  # of a single link, which counts as at fault too
    sign: str = ""  # the line in the rank's trace that shows it has acted; else it always has
    recurs: bool = True  # so that a second test can confirm it


@dataclass
class Machine:
    nodes: tuple
    faults: list = field(default_factory=list)

    def others(self, rank):
        return [r for r, node in enumerate(self.nodes) if node != self.nodes[rank]]


def late(rng, most):
    """Half of the faults are there from the start, and the others begin in any stage."""
    return rng.choice([0, int(most ** rng.random())])


def card_faults(rng, rank):
    def failing(kind, calls, **more):
        call = {"FAIL_NAME": rng.choice(calls), "FAIL_AFTER": late(rng, 300), **more}
        return Fault(kind, rank, call, sign="fails")

    slow = {"SLOWNESS": 100, "SLOW_AFTER": rng.choice([0, rng.randrange(110)])}
    yield Fault("half speed", rank, slow, sign="slow")
    yield Fault("idle", rank, {"IDLE_AFTER": late(rng, 1000)}, sign="cublasDgemm_v2")
    yield Fault("wrong products", rank, {"SPOIL_TYPE": rng.randrange(4)})
    entry = {"WRONG_GEMM": rng.randrange(len(GEMMS)), "WRONG_ENTRY": rng.randrange(3 * 16 * 16)}
    yield Fault("one wrong entry", rank, entry)
    when, word = {"SOUND_TESTS": rng.randrange(2)}, int(2 ** rng.uniform(0, 29))
    stuck = {"STUCK_BIT": 64 * word + rng.randrange(64), **when}
    yield Fault("stuck bit", rank, stuck, sign="worn")
    yield Fault("aliased", rank, {"ALIASED": 8 * word, **when}, sign="worn")
    sm = {"BAD_SM": rng.randrange(132), "BAD_UNIT": rng.randrange(len(UNITS)), **when}
    yield Fault("wrong multiprocessor", rank, sm, sign="worn")
    yield Fault("absent", rank, {"DEVICES": 0})
    yield Fault("memory held", rank, {"MEMORY": 400_000_000, "TOTAL": 8 << 30})
    yield Fault("sensor", rank, {"HEALTH": rng.choice(SENSORS)})
    yield Fault("ECC query", rank, {"ECC_STATUS": rng.choice([15, 16, 999])})
    yield failing("dies", CALLS)
    yield rng.choice([
        failing("hangs", ["cudaEventQuery"], STATUS=600),
        failing("killed", CALLS, SIGNAL=int(signal.SIGKILL)),
        failing("frozen", CALLS, SIGNAL=int(signal.SIGSTOP)),
    ])  # fmt: skip


def faults_beside_a_sound_gpu(rng, rank):
    """Without one, nothing tells these from the machine's design or a mistake in the build."""
    slow = {"SLOWNESS": rng.randrange(25, 50), "SLOW_AFTER": rng.choice([0, rng.randrange(110)])}
    yield Fault("slower", rank, slow, sign="slow")
    yield Fault("differs", rank, {"HEALTH": rng.choice([Health.OLD_VBIOS, Health.NVLINK_DOWN])})
    yield Fault("library", rank, {"MISSING": rng.choice(["libcublas", "libnvidia-ml"])})


def link_faults(rng, drawn, rank, has_sound_gpu):
    busy = {drawn.nodes[r] for f in drawn.faults for r in (f.rank, f.far_end) if r is not None}
    free = [r for r in drawn.others(rank) if drawn.nodes[r] not in busy]
    ends = [None] + [rng.choice(free)] * (drawn.nodes[rank] not in busy) if free else [None]
    far_end = rng.choice(ends)
    mask = links_to(*drawn.others(rank)) if far_end is None else links_to(far_end)
    what = "sender" if far_end is None else "link"
    onset = {"LINKS_AFTER": late(rng, 400)}
    bad = {"BAD_LINKS": mask, "BAD_FROM": rng.choice([256, 4096]), **onset}
    yield Fault(f"bad {what}", rank, bad, far_end, "spoiled")
    if far_end is not None:
        # In a solve, one changed byte may be padding.
        once = {**bad, "BAD_COUNT": 1, "LINKS_AFTER": rng.randrange(4)}
        yield Fault("one bad message", rank, once, far_end, "spoiled", False)
    if has_sound_gpu:
        yield Fault(f"slow {what}", rank, {"SLOW_LINKS": mask, **onset}, far_end, "slow")


def draw(seed):
    rng = random.Random(seed)
    count, size = rng.randint(1, 8), rng.choice([1, 1, 2])
    drawn = Machine(tuple(node for node in range(count) for _ in range(size)))
    ranks = rng.sample(range(count * size), min(rng.randint(0, 3), count * size))
    has_sound_gpu = len(ranks) < count * size
    for rank in ranks:
        if any(fault.far_end in (rank, rank ^ (size - 1)) for fault in drawn.faults):
            continue  # it would hide that link
        choices = list(card_faults(rng, rank))
        if has_sound_gpu:
            choices += faults_beside_a_sound_gpu(rng, rank)
        if count > 1:
            choices += 2 * list(link_faults(rng, drawn, rank, has_sound_gpu))
        if size > 1:
            call = "cudaIpcOpenMemHandle"
            choices.append(Fault("peer path loses", rank, {"IPC_LOSES": 1}, sign=call))
            choices.append(Fault("no peer path", rank, {"FAIL_NAME": call}, sign="fails"))
        drawn.faults.append(rng.choice(choices))
    if sum(fault.kind == "frozen" for fault in drawn.faults) == count * size:
        drawn.faults.pop()  # no rank would be left to end the run
    return drawn


def has_acted(run, fault):
    """True or False; None if it may not have, or a slowness began too late for a test to follow."""
    if not fault.sign:
        return True
    trace = run.read(f"trace{fault.rank}")
    if fault.kind == "idle":  # it counts other products too
        return trace.count(fault.sign) > fault.settings["IDLE_AFTER"] or None
    _, sign, after = trace.partition(f"{fault.sign}\n")
    return bool(sign) and (fault.sign != "slow" or "launch_generate\n" in after or None)


def try_machine(seed):
    """The machine's class, for counting, and what is wrong with its verdict."""
    drawn = draw(seed)
    settings = {f.rank: {**f.settings, "TRACE": f"trace{f.rank}"} for f in drawn.faults}
    stalls = any(fault.kind in ("hangs", "frozen") for fault in drawn.faults)
    ends = stalls or any(fault.kind in ("killed", "dies") for fault in drawn.faults)
    flags = [*QUICK, "--duration", 12, *(["--timeout", 6] if stalls else [])]
    run = machine(*flags, nodes=drawn.nodes, faults=settings, seed=seed + 1, prefix=PATIENT * ends)

    def hosts(faults):
        ends = (r for fault in faults for r in (fault.rank, fault.far_end) if r is not None)
        return {f"node{drawn.nodes[rank]}" for rank in ends}

    acted = [fault for fault in drawn.faults if has_acted(run, fault)]
    culprits = hosts(acted)
    too_late = hosts(fault for fault in drawn.faults if has_acted(run, fault) is None)
    sound = {f"node{node}" for node in drawn.nodes} - culprits - too_late
    drain, suspects = verdict_of(run)
    accepted = [record["accepted"] for record in run.records("acceptance")]
    # If rank 0 is lost, and rank 1 too, nobody is left to write.
    lost = {f.rank for f in acted if f.kind in ("killed", "frozen")}
    unwritten = 0 in lost and (1 in lost or len(drawn.nodes) == 1)
    exact = bool(accepted) and len(sound) > 1 and not too_late and all(f.recurs for f in acted)
    left_out = set(re.findall(r"this stage leaves out .*host=(\S+)", run.out))
    wrong = {
        "a faulty machine was accepted": culprits and (any(accepted) or run.status == 0),
        "a sound machine failed": not culprits | too_late and (run.status, accepted) != (0, [True]),
        "a culprit passed": not unwritten and culprits - drain - suspects,
        "a node passed without some stage": accepted and left_out - drain - suspects,
        "a sound node was drained": sound & drain,
        "the list is not exact": exact and (drain != culprits or suspects),
    }
    problems = [what for what, found in wrong.items() if found]
    story = f"seed {seed}: {problems}; {drawn}; drain {drain}, suspects {suspects}"
    kind = "sound" if not culprits else "exact" if exact else "finished" if accepted else "ended"
    return kind, story if problems else ""


def main(first, count):
    assert built_with("NVML")
    counts = Counter()
    for seed in range(first, first + count):
        kind, story = try_machine(seed)
        counts.update([kind, "wrong"] if story else [kind])
        if story:
            print(story, flush=True)
    print(dict(counts))
    return counts["wrong"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
