"""Each link gets the best path that works, and a path that fails says what to do."""

import re

from grid_case import GridCase, needs_nccl, on_fake
from harness import dat, needs_fake, on_nodes, plain_norms

HIDDEN = {"FAKECUDA_FAIL_NAME": "cudaIpcOpenMemHandle", "FAKECUDA_STATUS": 101}
NO_NCCL = {"FAKECUDA_MISSING": "libnccl"}
TWO_NODES = on_nodes(0, 0, 1, 1)


def changed(how, rank, **env):
    return {**how, "rank_env": {**how["rank_env"], rank: {**how["rank_env"][rank], **env}}}


def failed_paths(run):
    return [f for f in run.records("finding") if f["kind"] == "path_failed"]


@needs_fake
class Choice(GridCase):
    def test_a_node_takes_peer_whether_or_not_its_ranks_share_a_gpu(self):
        for devices in (4, 3):
            run = self.takes("peer", env={"FAKECUDA_DEVICES": devices})
            self.assertIn("xhpl: links peer=4 nccl=0 mpi=0 staged=0\n", run.out)
            self.assertEqual(failed_paths(run), [])

    @needs_nccl
    def test_a_node_reports_the_version_of_nccl_without_starting_it(self):
        run = self.takes("peer", rank_env={0: {"FAKECUDA_TRACE": "t"}})
        self.assertIn(f" nccl={run.records('run')[0]['libraries']['nccl']}", run.out)
        self.assertRegex(run.out, r" nccl=2\.\d+\.\d+")
        self.assertNotIn("nccl", run.read("t"))

    @needs_nccl
    def test_between_nodes_nccl_is_taken_only_where_it_is_safe(self):
        run = self.takes("peer+nccl", **changed(TWO_NODES, 1, FAKECUDA_TRACE="t"))
        self.assertIn("links peer=2 nccl=2 ", run.out)
        self.assertIn("ncclCommGetAsyncError", run.read("t"))
        self.takes("peer+nccl", "--transport", "peer", **TWO_NODES)
        self.takes("peer+staged", **changed(TWO_NODES, 2, **NO_NCCL))
        self.takes("peer+staged", env={"FAKECUDA_DEVICES": 1}, **TWO_NODES)
        self.takes("peer+staged", env={"FAKECUDA_MIG": 1}, **TWO_NODES)

    def test_mpi_gets_device_buffers_only_when_it_is_asked_for(self):
        for claim in (1, 2):
            run = self.takes(
                "peer+staged", env={"FAKECUDA_AWARE_MPI": claim, **NO_NCCL}, **TWO_NODES
            )
            self.assertIn("--transport mpi may be faster", run.out)
        aware = {"FAKECUDA_AWARE_MPI": 1}
        self.takes("mpi", "--transport", "mpi", env=aware)
        self.takes("staged", "--transport", "staged", env=aware)
        run = on_fake("--transport", "mpi", env=aware, rank_env={3: {"FAKECUDA_AWARE_MPI": 0}})
        self.exits(run, 4, "does not say that it is CUDA-aware.*HPL_MPI_IS_CUDA_AWARE=1")

    def test_an_mpi_that_is_wrong_about_itself(self):
        modest = {"FAKECUDA_AWARE_MPI": -1, "HPL_MPI_IS_CUDA_AWARE": 1}
        self.takes("mpi", "--transport", "mpi", env=modest)
        run = on_fake("--transport", "mpi", env={"FAKECUDA_AWARE_MPI": 2})
        self.exits(run, 4, "MPI crashed on a buffer in GPU memory.*--transport auto")


@needs_fake
class Trials(GridCase):
    @needs_nccl
    def test_auto_goes_on_by_the_next_path_and_names_the_remedy(self):
        run = self.takes("nccl", env=HIDDEN)
        self.assertRegex(run.out, "warning: path=peer failed its trial on links=4.*--gpus-per-task")
        self.assertRegex(run.out, "--transport nccl or staged does not try this path\n")
        # As under srun --gpus-per-task=1, where NCCL starts and cannot connect.
        run = self.takes("staged", env={**HIDDEN, "FAKECUDA_NCCL_REFUSES": 15})
        self.assertEqual(len(failed_paths(run)), 2)

    @needs_nccl
    def test_nccl_still_serves_between_nodes_whose_gpus_are_hidden_from_each_other(self):
        how = TWO_NODES
        for rank in range(4):
            how = changed(how, rank, FAKECUDA_NCCL_REFUSES=1 << (rank ^ 1))
        run = self.takes("nccl+staged", env=HIDDEN, **how)
        self.assertIn("links peer=0 nccl=2 mpi=0 staged=2", run.out)

    @needs_nccl
    def test_auto_goes_on_if_nccl_fails_at_one_end_after_it_has_connected(self):
        how = changed(TWO_NODES, 2, FAKECUDA_FAIL_NAME="ncclCommGetAsyncError")
        (finding,) = failed_paths(self.takes("peer+staged", **how))
        self.assertEqual(finding["rank"], 2)
        self.assertIn("an NCCL transfer", finding["message"])

    @needs_nccl
    def test_the_rank_that_nccl_cannot_connect_ends_the_run_before_any_timeout(self):
        run = on_fake("--timeout", 4, **changed(TWO_NODES, 2, FAKECUDA_NCCL_REFUSES=1))
        self.exits(run, 4, "rank=2 .*NCCL failed here, and other ranks are stuck in it: .*staged")

    @needs_nccl
    def test_auto_goes_on_if_nccl_cannot_start(self):
        for name in "ncclGetUniqueId", "ncclCommInitRank":
            fails = {"FAKECUDA_FAIL_NAME": name}
            for how in {**TWO_NODES, "env": fails}, changed(TWO_NODES, 0, **fails):
                (finding,) = failed_paths(self.takes("peer+staged", **how))
                self.assertIn(name, finding["message"])

    @needs_nccl
    def test_auto_goes_on_if_nccl_hangs_on_one_node_or_on_all(self):
        hangs = {"FAKECUDA_NCCL_HANGS": 1}
        for env, how in ({}, changed(on_nodes(0, 1), 1, **hangs)), (hangs, on_nodes(0, 1)):
            run = self.takes("staged", "--timeout", 6, text=dat(p=[2]), env=env, **how)
            self.assertIn("the trial message hangs", failed_paths(run)[0]["message"])

    def test_any_status_of_ipc_is_a_refusal(self):
        for name in ("cudaIpcGetMemHandle", "cudaIpcOpenMemHandle"):
            env = {"FAKECUDA_FAIL_NAME": name, "FAKECUDA_STATUS": 999, **NO_NCCL}
            run = self.takes("staged", text=dat(p=[2]), ranks=2, env=env)
            self.assertEqual(len(failed_paths(run)), 1)

    def test_only_the_links_that_lose_data_are_replaced(self):
        run = self.takes("peer+staged", env=NO_NCCL, rank_env={3: {"FAKECUDA_IPC_LOSES": 1}})
        self.assertIn("links peer=2 nccl=0 mpi=0 staged=2", run.out)
        (finding,) = failed_paths(run)
        self.assertEqual((finding["rank"], finding["peer"], finding["level"]), (1, 3, "warn"))
        self.assertIn("wrong data", finding["message"])

    def test_a_path_that_was_asked_for_and_cannot_be_had_is_an_error(self):
        self.exits(on_fake("--transport", "peer", env=HIDDEN), 4, "transport=peer failed its trial")
        self.exits(on_fake("--transport", "mpi"), 4, "does not say that it is CUDA-aware")
        self.exits(on_fake("--transport", "nccl", env=NO_NCCL), 4, "NCCL cannot be used")

    @needs_nccl
    def test_errors_of_nccl_end_the_run(self):
        for name in ("ncclCommInitRank", "ncclSend", "ncclGroupEnd", "ncclCommGetAsyncError"):
            run = on_fake("--transport", "nccl", rank_env={2: {"FAKECUDA_FAIL_NAME": name}})
            self.exits(run, 4, r"error: rank=2 host=\S+ .*(nccl|NCCL)")

    @needs_nccl
    def test_every_link_of_every_grid_is_open_before_memory_is_measured(self):
        text = dat(p=[1, 2], q=[4, 2], bcast=[0, 3, 4])
        run = on_fake("--transport", "nccl", text=text, rank_env={0: {"FAKECUDA_TRACE": "t"}})
        self.passes(run, 6, "device", plain_norms)
        self.assertIn("links peer=0 nccl=6 ", run.out)
        before = run.read("t").split("cudaMemGetInfo")[1]  # the first reading is for the inventory
        self.assertEqual((before.count("ncclSend"), before.count("ncclRecv")), (3, 3))


@needs_fake
@needs_nccl
class Speed(GridCase):
    """Only a large N has the paths timed. This one does not fit, so it costs nothing more."""

    def choice(self, nodes, slow, *flags, status=3):
        how = on_nodes(*nodes)
        for rank in range(len(nodes)):
            how = changed(how, rank, FAKECUDA_CLOCK=1 + rank, **slow.get(rank, {}))
        run = on_fake(*flags, text=dat(n=[100, 10**7], p=[2], q=[len(nodes) // 2]), **how)
        self.exits(run, status)
        self.assertEqual(run.tests[0]["verdict"], "passed")
        slow_paths = [f for f in run.records("finding") if f["kind"] == "slow_path"]
        return run, re.search(r"xhpl: links (.*)", run.out)[1], slow_paths

    def test_direct_paths_that_are_fast_stay_and_their_rates_are_logged(self):
        run, links, warnings = self.choice((0, 0, 1, 1), {})
        self.assertEqual((links, warnings), ("peer=2 nccl=2 mpi=0 staged=0", []))
        timed = re.findall(r"timed path=(\w+) pairs=2 gbs=(\S+) staged_gbs=(\S+)", run.out)
        self.assertEqual([path for path, *_ in timed], ["peer", "nccl"])
        self.assertTrue(all(float(direct) > float(staged) > 0 for _, direct, staged in timed))

    def test_nccl_over_sockets_gives_way_to_staged(self):
        slow = dict.fromkeys(range(4), {"FAKECUDA_SLOW_NCCL": 1})
        run, links, (warning,) = self.choice((0, 0, 1, 1), slow)
        self.assertEqual(links, "peer=2 nccl=0 mpi=0 staged=2")
        self.assertLess(2 * warning["measured"], warning["limit"])
        self.assertEqual((warning["drain"], warning["suspects"]), ([], []))
        self.assertRegex(
            run.out, r"warning: path=nccl is not used on links=2.*staged_gbs=.*sockets"
        )
        for flags in ["--transport", "nccl"], ["--expect-gpus", 2, "--keep-going"]:
            run = on_fake(*flags, text=dat(n=[10**7], p=[2], q=[2]), env=slow[0], **TWO_NODES)
            self.assertRegex(run.out, "links peer=. nccl=[24] ")
            self.assertNotIn("timed path", run.out)

    def test_one_node_with_slow_peer_copies_takes_nccl_and_is_named(self):
        run, links, (warning,) = self.choice((0, 0, 1, 1), {2: {"FAKECUDA_SLOW_IPC": 1}})
        self.assertEqual(links, "peer=1 nccl=3 mpi=0 staged=0")
        self.assertEqual((warning["host"], warning["rank"], warning["peer"]), ("node1", 2, 3))
        self.assertIn("IOMMU or ACS", warning["message"])

    def test_with_both_slow_staged_is_left(self):
        slow = dict.fromkeys(range(2), {"FAKECUDA_SLOW_IPC": 1, "FAKECUDA_SLOW_NCCL": 1})
        _, links, warnings = self.choice((0, 0), slow)
        self.assertEqual((links, len(warnings)), ("peer=0 nccl=0 mpi=0 staged=1", 2))

    def test_a_path_that_is_slow_in_either_direction(self):
        for rank in 0, 1:
            _, links, _ = self.choice((0, 1), {rank: {"FAKECUDA_SLOW_NCCL": 1}})
            self.assertEqual(links, "peer=0 nccl=0 mpi=0 staged=1")

    def test_nccl_that_changes_only_long_messages(self):
        """From 8192 bytes on, the staged path's chunks are changed too."""
        for rank, least in (0, 4 << 20), (1, 4 << 20), (0, 8192):
            bad = {"FAKECUDA_BAD_LINKS": 2 >> rank, "FAKECUDA_BAD_FROM": least}
            _, links, (warning,) = self.choice((0, 1), {rank: bad})
            self.assertEqual(links, "peer=0 nccl=0 mpi=0 staged=1")
            self.assertRegex(warning["message"], "changed a long message.*--accept tests the links")

    def test_peer_copies_that_lose_data_keep_nccl_between_nodes(self):
        run = self.takes("nccl+staged", env={"FAKECUDA_IPC_LOSES": 1}, **TWO_NODES)
        self.assertIn("links peer=0 nccl=2 mpi=0 staged=2", run.out)
        self.assertIn("IOMMU or ACS", failed_paths(run)[0]["message"])


@needs_fake
class MessageMemory(GridCase):
    def test_it_lasts_from_test_to_test_and_every_mapping_is_closed(self):
        trace = {0: {"FAKECUDA_TRACE": "t"}}
        counts = []
        for tests in (1, 5):
            run = on_fake(text=dat(n=[100] * tests, p=[2], q=[2]), rank_env=trace)
            self.passes(run, tests, "device", plain_norms)
            calls = run.read("t").split()
            self.assertEqual(*map(calls.count, ("cudaIpcOpenMemHandle", "cudaIpcCloseMemHandle")))
            self.assertEqual(*map(calls.count, ("cudaMalloc", "cudaFree")))
            counts.append(calls.count("cudaMalloc"))
        self.assertEqual(
            counts[1] - counts[0], 2 * 4
        )  # each further test's matrix, and its check's

    def test_it_gives_way_to_a_test_that_needs_the_room(self):
        how = {"ranks": 2, "env": {"FAKECUDA_MEMORY": 490 << 20}}
        text = dat(n=[9999999], nb=[32], q=[2])
        n = int(re.search(r"largest_n=(\d+)", on_fake(text=text, **how).err)[1])
        how["rank_env"] = {0: {"FAKECUDA_TRACE": "t"}}
        run = on_fake(text=dat(n=[n // 3, n], nb=[n // 8, 32], q=[2]), **how)
        self.assertEqual([t["verdict"] for t in run.tests], ["passed"] * 2 + ["skipped", "passed"])
