"""What a site brings with it: its variables, its compilers, its batch system and its power."""

from harness import FAKE, SOURCE, XHPL, Run, dat, needs_fake, on_nodes
from input_case import IN_8_GB, InputCase, dry
from machine_case import machine, needs_sensors
from output_case import OutputCase, on_fake
from test_builds import BuildCase
from test_launchers import findings


def variables(run):
    return {v["name"]: (v["given"], v["value"]) for v in run.records("run")[0]["environment"]}


@needs_fake
class Variables(OutputCase):
    def test_what_would_stall_the_gpu_never_reaches_cuda(self):
        given = {"CUDA_DEVICE_MAX_CONNECTIONS": "1", "CUDA_LAUNCH_BLOCKING": "1"}
        run = on_fake("-N", 64, "--force-exchange", env={**given, "FAKECUDA_TRACE": "calls"})
        self.passes(run, 1, "device")
        self.assertIn("cudaGetDeviceCount", run.read("calls"))
        self.assertNotIn("started with", run.read("calls"))
        for name in given:
            self.assertEqual(variables(run)[name], ("1", None))
            self.assertRegex(run.out, f"xhpl: environment .*{name}=unset ")
        self.assertIn("note: ignoring CUDA_DEVICE_MAX_CONNECTIONS=1 ", run.out)
        self.assertIn("warning: ignoring CUDA_LAUNCH_BLOCKING=1 ", run.out)
        self.assertEqual(len(findings(run, "ignored_variable")), 1)
        self.obeys_the_rules(run)

    def test_defaults_yield_to_the_user_and_limits_do_not(self):
        given = {"NCCL_NCHANNELS_PER_NET_PEER": 2, "NCCL_MAX_P2P_NCHANNELS": 32}
        given |= {"NCCL_CGA_CLUSTER_SIZE": 0, "CUDA_LAUNCH_BLOCKING": 0}
        run = on_fake("-N", 64, "--dry-run", env={**given, "FI_CXI_DISABLE_HOST_REGISTER": ""})
        found = variables(run)
        self.assertEqual(found["NCCL_NCHANNELS_PER_NET_PEER"], ("2", "2"))
        self.assertEqual(found["NCCL_MAX_P2P_NCHANNELS"], ("32", "16"))
        self.assertEqual(found["FI_CXI_DISABLE_HOST_REGISTER"], (None, "1"))
        self.assertEqual(run.out.count("ignoring"), 1, run)

    def test_a_variable_that_only_another_node_has_is_told(self):
        where = on_nodes(0, 1)
        where["rank_env"][1]["CUDA_LAUNCH_BLOCKING"] = 1
        run = Run("-N", 64, "--dry-run", program=FAKE, **where)
        self.exits(run, 0, "ignoring CUDA_LAUNCH_BLOCKING=1 on ranks=1, the first on host=node1")


class Compilers(BuildCase):
    def test_a_cray_builds_with_cc_unless_told_otherwise(self):
        for name in "cc", "mpicc":
            self.script(f"cray/{name}", "exit 1")  # so configure stops once it has chosen
        self.put_first_on_path("cray")
        for name in "CC", "MPICC":
            self.env.pop(name, None)
        for arguments, chosen in ("", "cc"), ("MPICC=mpicc", "mpicc"):
            self.configure(f"CRAYPE_VERSION=2.7.30 {arguments}", status=77)
            self.assertIn(f"\nCC='{chosen}'\n", (self.root / "config.log").read_text())

    def test_a_conda_environments_iconv_is_not_needed(self):
        self.assertNotIn(b"iconv_open", XHPL.read_bytes())


class BatchScript(BuildCase):
    def arguments(self, words):
        """What xhpl gets, and the job's end."""
        self.script("bin/srun", 'echo "$@" "end=$SLURM_JOB_END_TIME"')
        self.script("bin/squeue", "echo 2030-01-01T00:00:00")
        self.put_first_on_path("bin")
        self.env |= {"SLURM_JOB_ID": "7", "SLURM_JOB_END_TIME": "", "TZ": "UTC"}
        (self.root / "best.dat").touch()
        return self.shell(f"bash '{SOURCE}/setup/slurm-example.sbatch' {words}")

    def test_a_named_file_is_run_and_always_on_gpus(self):
        for words in "best.dat", "--mxp best.dat", "-i other.dat", "--input=other.dat":
            self.assertRegex(self.arguments(words), f"xhpl --backend gpu .* {words} end=1893456000")
        for words in "", "--mxp -N 80%", "--tune 1m --write-input best.dat":
            self.assertIn("xhpl --auto --backend gpu ", self.arguments(words))


class Plans(InputCase):
    def test_ranks_that_mpi_did_not_join_are_not_asked_for_again(self):
        run = Run("-N", 300, "-P", 1, "-Q", 2, ranks=0, env={"SLURM_STEP_NUM_TASKS": 2})
        self.refuses(run, "the 1 x 2 grid needs 2 ranks, but the launcher started launched_ranks=2")
        self.assertNotIn("mpirun -np", run.err)

    def test_auto_says_that_it_overrides_a_named_file(self):
        self.exits(dry("--auto", "HPL.dat", text=dat()), 0, "note: --auto chooses N, NB and the")

    def test_a_dry_runs_file_keeps_its_tile(self):
        def written(*args, **how):
            run = dry("-N", 100, "-P", 4, "-Q", 2, "--write-input", "x.dat", *args, **how)
            lines = run.read("x.dat").splitlines()
            return lines[1].split(": ")[1], lines[8].split()[0]

        self.assertEqual(written(), ("none", "1"))
        self.assertEqual(written("-p", 4), ("-p 4", "1"))
        self.assertEqual(written("-p", 2, "-q", 2), ("-p 2 -q 2", "0"))
        self.assertEqual(written(text=dat(pmap=0)), ("none", "0"))

    @needs_fake
    def test_a_comparison_fits_the_host_too(self):
        # Each of the BLAS's threads would take some of the 8 GB of addresses.
        env = {"FAKECUDA_MEMORY": 80 * 10**9, "OMP_NUM_THREADS": 1}
        alone, both = (
            self.plans(dry("--auto", *flags, program=FAKE, env=env, prefix=IN_8_GB))["n"][0]
            for flags in ([], ["--compare"])
        )
        self.assertGreater(alone, 90000)
        self.assertTrue(20000 < both < 32000, both)


@needs_fake
@needs_sensors
class Power(OutputCase):
    def test_the_total_is_of_every_card_and_every_group(self):
        for flags, groups in ([], 1), (["--each", "rank"], 2):
            run = machine("-N", 48, "-NB", 8, "--placement", "device", *flags, nodes=(0, 1))
            (test,) = run.tests
            watts = sum(gpu["mean_watts"] for gpu in test["gpus"])
            self.assertAlmostEqual(test["gpu_watts"], watts, delta=0.01)
            rate = test["gflops_per_gpu_watt"] * watts
            self.assertAlmostEqual(rate / test["gflops"], groups, delta=0.1)
            self.assertRegex(run.out, "xhpl: power cards=2 gpu_watts=.* gflops_per_gpu_watt=")

    def test_estimates_have_it_and_their_tile(self):
        run = machine("-N", 48, "-NB", 8, "--placement", "device", "--tune", 1e-9, nodes=(0, 1))
        (estimate,) = run.records("estimate")
        self.assertEqual((estimate["node_p"], estimate["node_q"]), (1, 1))
        rate = estimate["gflops_per_gpu_watt"] * estimate["gpu_watts"]
        self.assertAlmostEqual(rate / estimate["gflops"], 1)
        self.assertRegex(run.out, "tune place=1 .* gpu_watts=")

    def test_a_card_without_sensors_leaves_it_unknown(self):
        mute = {1: {"MISSING": "libnvidia-ml"}}
        for flags, kind in ([], "test"), (["--estimate"], "estimate"):
            run = machine("-N", 48, "--placement", "device", *flags, nodes=(0, 1), faults=mute)
            self.assertIsNone(run.records(kind)[0]["gpu_watts"])
            self.assertNotIn(" gpu_watts=", run.out)
