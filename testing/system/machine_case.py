"""Made-up machines with planted faults, on the stand-in's simulated clock."""

import enum
import unittest

from harness import FAKE, Case, Run, built_with, on_nodes

TWO_NODES = (0, 0, 1, 1)
# On the simulated clock these solves take just over a second, so that their speed is judged.
QUICK = ["--accept", "-N", 48, "-NB", 6, "--duration", 30]
# As outside the tests, Open MPI gives ranks a second between SIGTERM and SIGKILL.
PATIENT = ["env", "OMPI_MCA_odls_base_sigkill_timeout=1"]
needs_sensors = unittest.skipUnless(built_with("NVML"), "built without NVML")

# The values of FAKECUDA_HEALTH.
Health = enum.IntEnum(
    "Health",
    "SICK MUTE HOT WORN XID OLD_VBIOS NVLINK_DOWN NOISY_LINKS REMAP_FAILED ALL_NVLINKS_DOWN "
    "HALF_THE_LANES CHIP_TO_CHIP THERMAL_MOMENT TWO_XIDS LAGGING_POWER",
)
# In the order of FAKECUDA_WRONG_GEMM and FAKECUDA_BAD_UNIT.
GEMMS = ["fp64", "fp32", "tf32", "fp16", "fp16_batched", "bf16", "fp8", "int8"]
UNITS = [
    "fp64", "fp32", "fp16", "int32", "special_function", "tensor_fp64", "tensor_tf32",
    "tensor_fp16", "tensor_bf16", "tensor_fp8", "tensor_int8", "shared_memory",
]  # fmt: skip


def machine(*args, nodes=TWO_NODES, faults=None, seed=1, env=None, **how):
    """One GPU a rank. `faults` maps a rank to its FAKECUDA_ settings, without that prefix."""
    where = on_nodes(*nodes)
    for rank, variables in where["rank_env"].items():
        settings = {"DEVICES": nodes.count(nodes[rank]), "CLOCK": 100 * seed + rank}
        settings.update((faults or {}).get(rank, {}))
        variables.update({f"FAKECUDA_{name}": value for name, value in settings.items()})
    env = {"OPENBLAS_NUM_THREADS": 1, **(env or {})}
    return Run(*args, program=FAKE, env=env, **where, **how)


def accept(*args, **how):
    return machine(*QUICK, *args, **how)


def verdict_of(run):
    """The hosts to drain, and the other suspects."""
    findings = run.records("finding")
    drain = {host for finding in findings for host in finding["drain"]}
    return drain, {host for finding in findings for host in finding["suspects"]} - drain


def stages(run):
    (record,) = run.records("acceptance")
    return {stage["name"]: stage["verdict"] for stage in record["stages"]}


def burnt_in(run):
    return [s for s in run.records("screen") if s["each"] is None][-1]["groups"][0]["ranks"]


def lost_ranks(run):
    return [f["rank"] for f in run.records("finding") if f["kind"] == "rank_lost"]


def links_to(*ranks):
    return sum(1 << rank for rank in ranks)


def part_of(finding):
    """A rank, a link as its two ranks, a node as its host's name, or None for the whole."""
    if "peer" in finding:
        return tuple(sorted((finding["rank"], finding["peer"])))
    if "rank" in finding and len(finding.get("ranks", [0])) == 1:
        return finding["rank"]
    return finding.get("host")


# These are about the computer that runs the tests.
OF_THE_TEST_MACHINE = {"oversubscribed", "confined", "far_from_gpu", "one_core"}


class MachineCase(Case):
    def findings(self, run):
        return [f for f in run.records("finding") if f["kind"] not in OF_THE_TEST_MACHINE]

    def drains(self, run, status, nodes, suspects=()):
        """Nodes are given by their numbers. The status is the summary's: a launcher has its own."""
        expected = tuple({f"node{node}" for node in some} for some in (nodes, suspects))
        self.assertEqual(verdict_of(run), expected, (self.findings(run), str(run)))
        self.assertEqual([s["exit_status"] for s in run.records("summary")], [status], run)
        statuses = {finding["exit_status"] for finding in run.records("finding")} - {0}
        self.assertEqual(min(statuses, default=0), status if status < 128 else 0)
        return self.findings(run)

    def blames(self, run, status, parts, *kinds):
        """Exactly those parts are named, and there are findings of at least those kinds."""
        findings = self.findings(run)
        self.assertEqual(run.status, status, (findings, str(run)))
        self.assertEqual({part_of(f) for f in findings}, set(parts), findings)
        self.assertLessEqual(set(kinds), {f["kind"] for f in findings}, findings)
        return findings
