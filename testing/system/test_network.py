"""A solve crosses a real TCP link: two network namespaces with a host name each are two nodes."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from harness import FAKE, MPIRUN, Case, Run, dat, needs_fake, plain_norms

# The namespaces are joined only to each other, so these cannot clash with the machine's own.
ADDRESSES = ["10.0.0.1", "10.0.0.2"]
LINK = "wire"

# Stands in for ssh: AGENT ADDRESS COMMAND.
AGENT = """#!/bin/sh
node=node${{1##*.}}
shift
exec ip netns exec {stem}-$node unshare --uts sh -c "hostname $node && $*"
"""


def ip(*words):
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


def launcher_is_open_mpi_4():
    """MPICH 4.0 over UCX's TCP often hangs in MPI_Finalize, whatever the program."""
    version = subprocess.run([MPIRUN[0], "--version"], capture_output=True, text=True).stdout
    return any(name in version for name in ("Open MPI) 4.", "OpenRTE) 4."))


def launcher_settings(folder):
    """The variables that put two ranks on each node. The files that they name go in `folder`."""
    agent, hosts = folder / "agent", folder / "hosts"
    agent.write_text(AGENT.format(stem=folder.name))
    agent.chmod(0o755)
    hosts.write_text("".join(f"{address} slots=2\n" for address in ADDRESSES))
    return [
        "OMPI_MCA_plm=rsh",
        "OMPI_MCA_ras=^slurm",
        f"OMPI_MCA_plm_rsh_agent={agent}",
        f"OMPI_MCA_orte_default_hostfile={hosts}",
        "OMPI_MCA_btl=self,vader,tcp",
        f"OMPI_MCA_btl_tcp_if_include={LINK}",
        "OMPI_MCA_mpi_yield_when_idle=1",
    ]


def remove_namespace(name):
    """A rank or daemon left over from a failure would keep it alive."""
    try:
        for pid in ip("netns", "pids", name).split():
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
    finally:
        ip("netns", "delete", name)


class TwoNodes(Case):
    def setUp(self):
        if os.geteuid() != 0:
            self.skipTest("only root can make network namespaces")
        for program in ("ip", "unshare", "hostname"):
            if not shutil.which(program):
                self.skipTest(f"no `{program}` program")
        if not launcher_is_open_mpi_4():
            self.skipTest("only Open MPI 4's launcher can be led into the namespaces")

        folder = Path(tempfile.mkdtemp(prefix="xhpl-net-"))
        self.addCleanup(shutil.rmtree, folder)
        self.namespaces = [f"{folder.name}-node{number}" for number in (1, 2)]
        try:
            self.make_nodes()
        except subprocess.CalledProcessError as error:
            self.skipTest(f"cannot make namespaces: {' '.join(error.stderr.split())}")
        self.wait_for_link()
        self.prefix = [
            "ip", "netns", "exec", self.namespaces[0],
            "unshare", "--uts", "sh", "-c", 'hostname node1 && exec "$@"', "sh",
            "env", *launcher_settings(folder),
        ]  # fmt: skip

    def make_nodes(self):
        for name in self.namespaces:
            ip("netns", "add", name)
            self.addCleanup(remove_namespace, name)
        first, second = self.namespaces
        ip("-n", first, "link", "add", LINK, "type", "veth", "peer", "name", LINK, "netns", second)
        for name, address in zip(self.namespaces, ADDRESSES):
            ip("-n", name, "address", "add", f"{address}/24", "dev", LINK)
            ip("-n", name, "link", "set", LINK, "up")
            ip("-n", name, "link", "set", "lo", "up")
        ip("netns", "exec", first, "unshare", "--uts", "true")

    def link_ends(self):
        show = ["-json", "-stats", "link", "show", LINK]
        return [json.loads(ip("-n", name, *show))[0] for name in self.namespaces]

    def wait_for_link(self):
        """The kernel may take a second to mark it as running, and MPI may ignore it until then."""
        deadline = time.monotonic() + 10
        while any(end["operstate"] != "UP" for end in self.link_ends()):
            self.assertLess(time.monotonic(), deadline, "the link did not come up")
            time.sleep(0.05)

    def solve(self, *flags, pmap, placement, **how):
        text = dat(n=[257], nb=[32], p=[2], q=[2], pmap=pmap)
        run = Run("--timeout", "30s", *flags, text=text, ranks=4, prefix=self.prefix, **how)
        self.passes(run, 1, placement, plain_norms)
        hosts = [rank["host"] for rank in run.records("run")[0]["ranks"]]
        self.assertEqual(hosts, ["node1", "node1", "node2", "node2"])

        # A node holds a process row under PMAP 0, and a process column under PMAP 1.
        crossing = ["panels"] if pmap else ["rows", "pivots"]
        counted = sum(run.tests[0]["traffic"][kind]["bytes"] for kind in crossing)
        sent = [end["stats64"]["tx"]["bytes"] for end in self.link_ends()]
        self.assertGreater(counted, 300_000)  # far more than starting MPI takes
        self.assertGreater(sum(sent), counted)
        self.assertGreater(min(sent), counted / 4)
        return run

    def solve_on_devices(self, pmap):
        flags = ["--placement", "device", "--chunk", "4K"]
        # Both nodes show the same two UUIDs, so four GPUs in use means that MPI saw two nodes.
        how = {"program": FAKE, "env": {"FAKECUDA_DEVICES": 2}}
        run = self.solve(*flags, "--transport", "staged", pmap=pmap, placement="device", **how)
        self.assertNotIn("ranks_sharing_a_gpu", run.out + run.err)

    def test_rows_cross_between_cpus(self):
        self.solve("--backend", "cpu", pmap=0, placement="cpu")

    @needs_fake
    def test_rows_cross_between_devices(self):
        self.solve_on_devices(pmap=0)

    @needs_fake
    def test_panels_cross_between_devices(self):
        self.solve_on_devices(pmap=1)
