"""HPL.dat, flags and the environment give the plan that they say, or a message with the cause."""

import json
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import FAKE, SETTINGS, SHARED, SOURCE, Case, Run, dat, needs_fake, needs_shared

MIB, GIB = 2**20, 2**30
SWEEP = {"n": [100, 2000], "nb": [16, 48], "p": [1, 2], "q": [3, 4], "pmap": 1, "align": 16}
LINE = {
    "n": 6, "nb": 8, "pmap": 9, "p": 11, "q": 12, "threshold": 13, "pfact": 15, "nbmin": 17,
    "ndiv": 19, "rfact": 21, "bcast": 23, "depth": 25, "swap": 26, "swap_threshold": 27, "l1": 28,
    "u": 29, "equil": 30, "align": 31,
}  # fmt: skip


def edited(changes, **settings):
    """An HPL.dat with the numbered lines replaced."""
    lines = dat(**settings).splitlines()
    return "".join(changes.get(number, line) + "\n" for number, line in enumerate(lines, 1))


def dry(*args, **how):
    return Run("--dry-run", *args, **{"ranks": 0, **how})


def dry_on_gpu(*args, memory=8 * GIB):
    return dry(*args, program=FAKE, env={"FAKECUDA_MEMORY": memory})


class InputCase(Case):
    def plans(self, run, **expected):
        self.exits(run, 0)
        (plan,) = run.records("plan")
        self.assertEqual({key: plan[key] for key in expected}, expected, run)
        return plan

    def reads(self, text, **changes):
        run = dry(text=text)
        self.plans(run, **{**SETTINGS, **changes})
        return run

    def refuses(self, run, message):
        self.assertEqual((run.status, run.out, run.read("run.json")), (1, "", ""), run)
        self.assertIn(f"xhpl: error: {message}", run.err)
        self.assertEqual(run.err.count("xhpl: "), 1, run)

    def refuses_file(self, text, line, cause):
        self.refuses(dry(text=text), f"HPL.dat:{line}: expected {cause}\n")


class RealFiles(InputCase):
    @needs_shared
    def test_each_reads_as_expected(self):
        folder = SHARED / "hpl-dat"
        expectations = json.loads((folder / "expected.json").read_text())
        self.assertEqual(set(expectations), {path.name for path in folder.glob("*.dat")})
        for name, expected in expectations.items():
            with self.subTest(name):
                run = dry(folder / name)
                if "refused_at_line" in expected:
                    self.refuses(run, f"{folder / name}:{expected['refused_at_line']}: expected ")
                else:
                    self.plans(run, **expected)

    def test_the_sample(self):
        run = dry(SOURCE / "HPL.dat.sample")
        self.plans(run, n=[4096, 8192], nb=[512], p=[1], q=[1], threshold=16, tests=2)
        self.assertNotIn("out of range", run.out)
        self.passes(Run(SOURCE / "HPL.dat.sample", "-N", "600", ranks=0), 1)


class FilesAsPeopleSaveThem(InputCase):
    def test_each_line_lands_in_its_own_setting(self):
        settings = {
            "n": [0, 7], "nb": [3, 5, 9], "pmap": 1, "p": [2, 6], "q": [4, 8], "threshold": 0.25,
            "pfact": [0, 1], "nbmin": [11], "ndiv": [12], "rfact": [2, 0], "bcast": [5, 4],
            "depth": [13], "swap": 0, "swap_threshold": 14, "l1": 1, "u": 0, "equil": 0,
            "align": 15,
        }  # fmt: skip
        self.reads(dat(**settings), **settings, tests=96)
        self.reads(dat(u=1, equil=0), u=1, equil=0)

    def test_every_kind_of_space(self):
        spaces = "   ", "\t", " \t\f\v", "\xa0", "\u2007\u2009\u202f\u3000", "\u200b "
        for space in spaces:
            with self.subTest(space):
                self.reads(dat(**SWEEP).replace(" ", space).replace("\n", "\n" + space), **SWEEP)

    def test_every_kind_of_line_end(self):
        for end in ("\r\n", "\r", "\r\r\n"):
            with self.subTest(end):
                self.reads(dat(**SWEEP).replace("\n", end), **SWEEP)
                text = edited({8: "x"}).replace("\n", end)
                self.refuses_file(text, 8, 'NB as a whole number, found "x"')

    def test_encodings(self):
        text = dat(**SWEEP).replace(" ", "\xa0").replace("title", "t\xeetle")
        self.reads(text.encode("latin-1"), **SWEEP)
        for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
            with self.subTest(encoding):
                self.reads(("\ufeff" + text).encode(encoding), **SWEEP)

    def test_no_comments_and_no_final_newline(self):
        self.reads(re.sub(r"(?m) [#a-z].*$", "", dat(**SWEEP)).rstrip(), **SWEEP)

    def test_blank_lines_are_skipped_and_counted(self):
        def spread(text):
            first, second, rest = text.split("\n", 2)
            return f"{first}\n{second}\n\n" + rest.replace("\n", "\n \t\n")

        self.reads(spread(dat(**SWEEP)), **SWEEP)
        self.refuses_file(spread(edited({8: "x"})), 14, 'NB as a whole number, found "x"')

    def test_the_title_may_be_blank(self):
        self.reads(edited({1: "", 2: ""}))

    def test_what_follows_the_last_line_is_ignored(self):
        self.reads(dat().encode() + b"#### more\n1200 10,000\n\x00\xff")

    def test_values_beyond_the_count_are_ignored(self):
        self.reads(edited({6: "100 200 300 Ns", 8: "16 10,000", 11: "1 2 4", 26: "2 0"}))

    def test_a_comment_glued_to_a_value(self):
        glued = {
            4: "6device", 5: "1#", 6: "100Ns", 8: "16nbs", 9: "0PMAP", 11: "1!rows", 12: "1//Q",
            13: "16.0threshold", 15: "2(right)", 27: "64swapping", 28: "0L1 in", 31: "8memory",
        }  # fmt: skip
        self.reads(edited(glued))

    def test_other_spellings_of_a_number(self):
        self.reads(edited({6: "+100", 8: "16.0 NBs", 13: "1.6e1", 27: "064", 31: "8.0 ALIGN"}))

    def test_a_whole_number_with_a_point_needs_no_comment(self):
        self.reads(edited({6: "100.0"}))

    def test_a_choice_out_of_range_takes_the_default_with_a_note(self):
        defaults = {
            "pmap": 0, "pfact": [2], "rfact": [2], "bcast": [1], "swap": 1, "swap_threshold": 0,
            "l1": 0, "u": 0, "equil": 1, "align": 4,
        }  # fmt: skip
        above = {"pmap": 2, "pfact": 3, "rfact": 3, "bcast": 6, "swap": 3, "l1": 2, "u": 2}
        above |= {"equil": 2, "swap_threshold": -5, "align": 0}
        for given in (above, dict.fromkeys(defaults, -1)):
            run = self.reads(edited({LINE[k]: str(v) for k, v in given.items()}), **defaults)
            notes = re.findall(r"note: HPL.dat:(\d+): .* (\S+) is out of range; using", run.out)
            self.assertEqual(dict(notes), {str(LINE[k]): str(v) for k, v in given.items()})

    def test_one_note_for_each_line(self):
        run = self.reads(dat(bcast=[6, 3, 7]), bcast=[1, 3, 1])
        notes = re.findall(r".*out of range.*", run.out)
        self.assertEqual(notes, ["xhpl: note: HPL.dat:23: BCAST 6 is out of range; using 1"])


class FilesThatAreRefused(InputCase):
    def test_fewer_values_than_the_count(self):
        cause = "3 values of N, as the count above says, found 2 and then "
        self.refuses_file(edited({5: "3", 6: "100 200 Ns"}), 6, cause + '"Ns"')
        self.refuses_file(edited({5: "3", 6: "100 200"}), 6, cause + "the end of the line")
        cause = '2 values of Q, as the count above says, found 1 and then "qs"'
        self.refuses_file(dat(p=[1, 2], q=[1]), 12, cause)

    def test_a_word_for_a_number(self):
        for line, word, what in (
            (5, "one", "the number of problem sizes as a whole number"),
            (6, "<N>", "N as a whole number"),
            (9, "row", "PMAP as a whole number"),
            (13, "high", "the threshold as a number such as 16.0"),
        ):
            self.refuses_file(edited({line: word}), line, f'{what}, found "{word}"')

    def test_a_number_is_never_read_in_part(self):
        for word in ("10,000", "10.000", "10 000", "10_000", "1e3", "10k", "0x10", "1.5", "80%"):
            cause = f'N as a whole number in plain digits, found "{word}"'
            self.refuses_file(edited({6: f"{word} Ns"}), 6, cause)
        cause = 'N as a whole number in plain digits, found "1?0"'
        self.refuses_file(edited({6: "1\x000"}), 6, cause)
        for word in ("16,5", "nan", "1e999"):
            cause = f'the threshold as a number such as 16.0, found "{word}"'
            self.refuses_file(edited({13: word}), 13, cause)

    def test_a_number_out_of_range(self):
        for key, least in ("n", 0), ("nb", 1), ("p", 1), ("q", 1), ("nbmin", 1), ("ndiv", 2):
            cause = f"{key.upper()} from {least} to 2147483647, found {least - 1}"
            self.refuses_file(dat(**{key: [least - 1]}), LINE[key], cause)
        self.refuses_file(dat(depth=[-1]), 25, "DEPTH from 0 to 2147483647, found -1")
        self.refuses_file(dat(nb=[]), 7, "the number of block sizes from 1 to 1024, found 0")

    def test_a_large_number_does_not_wrap(self):
        for n in (2**31, 2**32 + 100, 2**64 + 100):
            self.refuses_file(dat(n=[n]), 6, f"N from 0 to 2147483647, found {n}")
        self.refuses_file(dat(swap=2**32), 26, "SWAP from 0 to 2, found 4294967296")

    def test_a_file_cut_short(self):
        lines = dat().splitlines(keepends=True)
        for kept, missing in (0, "the output file's name"), (5, "N"), (30, "ALIGN"):
            cause = f"{missing}, found the end of the file"
            self.refuses_file("".join(lines[:kept]), kept + 1, cause)

    def test_a_title_of_the_wrong_length(self):
        also = ", or the name or device line if that is what is missing"
        self.refuses_file(
            dat().replace("device\n", "device\n# mine\n"),
            5,
            'the number of problem sizes as a whole number, found "#"',
        )
        cause = "a title of 2 lines before the output file's name, found "
        self.refuses_file("# mine\n" + dat(), 3, cause + "3: this title line is one too many")
        self.refuses_file(dat().split("\n", 1)[1], 2, cause + "1: add a title line" + also)

    def test_a_missing_file(self):
        self.refuses(dry(), "HPL.dat: No such file or directory; name an input file, or give -N")
        self.refuses(dry("-N", "10", "absent.dat"), "absent.dat: No such file or directory\n")
        self.refuses(dry("."), ".: Is a directory\n")

    def test_many_ranks_tell_it_once(self):
        self.refuses(dry(text=edited({8: "x"}), ranks=2), "HPL.dat:8: expected NB")

    def test_a_grid_larger_than_the_job(self):
        run = Run(text=dat(p=[1, 2], q=[1, 3]), ranks=0)
        self.refuses(run, "the 2 x 3 grid needs 6 ranks, but xhpl was started with 1")


class Limits(InputCase):
    def test_the_size_of_a_file(self):
        self.reads(dat().ljust(MIB, "x"))
        cause = "a file of at most 1 MiB, found a larger one"
        self.refuses_file(dat().ljust(MIB + 1, "x"), 1, cause)
        self.refuses(dry("/dev/zero"), f"/dev/zero:1: expected {cause}")

    def test_the_values_on_a_line(self):
        most = list(range(1, 1025))
        self.reads(dat(n=most), n=most)
        cause = "the number of problem sizes from 1 to 1024, found 1025"
        self.refuses_file(dat(n=[*most, 1]), 5, cause)
        self.plans(dry("-N", ",".join(map(str, most))), n=most)
        self.refuses(dry("-N", ",".join(["1"] * 1025)), "-N: expected orders")

    def test_the_largest_order(self):
        run = self.reads(dat(n=[2**31 - 1]), n=[2**31 - 1])
        self.assertIn("does not fit", run.out)

    def test_the_name_of_the_output_file(self):
        self.reads(dat(output="x" * 4095))
        cause = "a file name of under 4096 bytes, found one of 4096"
        self.refuses_file(dat(output="x" * 4096), 3, cause)

    def test_a_sweep_of_billions_is_planned_at_once(self):
        sweep = dict.fromkeys(["n", "nb", "nbmin", "ndiv", "depth"], list(range(2, 1002)))
        run = self.reads(dat(**sweep), **sweep, tests=1000**5)
        self.assertIn("tests=1000000000000000\n", run.out)
        self.assertEqual(len(run.records("memory")), 1000)
        self.assertIn("sizes_not_shown=999999000\n", run.out)


class Flags(InputCase):
    def test_flags_override_only_what_they_name(self):
        text, given = dat(**SWEEP), {**SETTINGS, **SWEEP}
        self.plans(dry("-N", "0,30", text=text), **{**given, "n": [0, 30]})
        self.plans(dry("-NB", "5,6,7", text=text), **{**given, "nb": [5, 6, 7]})
        self.plans(dry("-P", "5", "-Q", "6", text=text), **{**given, "p": [5], "q": [6]})

    def test_every_spelling(self):
        for args in (
            "-N 30 -NB 7", "--sizeN 30 --NB 7", "--sizeN=30 --sizeNB=7", "-N=9 -N 30 --sizeNB 7",
        ):  # fmt: skip
            self.plans(dry(*args.split()), n=[30], nb=[7], input=None)
        sample = str(SOURCE / "HPL.dat.sample")
        for args in [sample], ["-i", sample], ["--input", sample], [f"--input={sample}"]:
            self.plans(dry(*args, text=dat()), n=[4096, 8192], input=sample)
        for flag in ("--repeat", "-it", "--it"):
            self.passes(Run("-N", "9", flag, "2", ranks=0), 2)

    def test_the_settings_without_a_file(self):
        defaults = {**SETTINGS, "rfact": [2], "l1": 1, "equil": 0}
        self.plans(dry("-N", "100", "-NB", "16"), **defaults)

    def test_the_grid_follows_from_the_ranks(self):
        for args, p, q in ([], 2, 2), (["-P", "4"], 4, 1), (["-Q", "4"], 1, 4):
            self.plans(dry("-N", "100", *args, ranks=4), p=[p], q=[q])
        self.plans(dry("--auto", text=dat(p=[8], q=[8]), ranks=2), p=[1], q=[2])

    def test_bad_values(self):
        for flag, value in (
            ("-N", "10,000"), ("-N", "1e3"), ("-N", "-1"), ("-N", "2147483648"), ("-N", "5,"),
            ("-N", "101%"), ("-N", "0%"), ("-NB", "0"), ("-NB", "50%"), ("-P", "1,2"), ("-Q", "0"),
            ("--backend", "cuda"), ("--gpu-threshold", "nan"), ("--gpu-memory", "40"),
            ("--gpu-memory", "4X"), ("--timeout", "0"), ("--duration", "2w"), ("--json", ""),
            ("--slow-below", "95"), ("--min-gflops", "40T"), ("--json", "-"), ("--json", "-N"),
            ("--chunk", "2G"), ("--chunk", "255"),
        ):  # fmt: skip
            with self.subTest(flag=flag, value=value):
                run = dry(flag, value, text=dat())
                self.refuses(run, f"{flag}: expected ")
                self.assertIn(f', found "{value}"\n', run.err)

    def test_bad_usage(self):
        for args, message in (
            ("--size 9", "unknown flag --size; --help lists the flags"),
            ("--each", "--each: expected rank|node, found nothing"),
            ("--auto=yes", "--auto=yes: this flag takes no value"),
            ("a.dat b.dat", '"b.dat" would be a second input file'),
            ("--backend cpu --compare", "--compare, --probe, --math emulated and --placement"),
            ("--compare --repeat 2", "--compare cannot be combined with"),
            ("--probe --auto", "--probe cannot be combined with"),
            ("--each rank -P 2", "--each rank solves on a 1 x 1 grid"),
            ("--slow-below 90%", "--slow-below needs --each"),
        ):
            self.refuses(dry(*args.split(), text=dat()), message)

    def test_bad_variables_are_named(self):
        for name in ("HPL_BACKEND", "HPL_GPU_THRESHOLD"):
            self.refuses(dry("-N", "9", env={name: "fast"}), f"{name}: expected ")
        self.plans(dry("-N", "9", env={"HPL_BACKEND": "", "HPL_GPU_THRESHOLD": ""}), n=[9])
        bad = {"HPL_BACKEND": "fast", "HPL_GPU_THRESHOLD": "fast"}
        self.passes(Run("-N", 9, "--backend", "cpu", "--gpu-threshold", 1, ranks=0, env=bad), 1)
        self.exits(dry("--help", env=bad), 0, "Usage: ")
        run = dry("-N", "9", ranks=2, rank_env={1: {"HPL_BACKEND": "fast"}})
        self.refuses(run, 'HPL_BACKEND: expected auto|gpu|cpu, found "fast"')

    @needs_fake
    def test_a_flag_overrides_its_variable(self):
        for variable, args, placement in (
            ({}, ["-N", "100"], "host"),
            ({"HPL_GPU_THRESHOLD": 0}, ["-N", "100"], "device"),
            ({"HPL_GPU_THRESHOLD": 0}, ["-N", "100", "--gpu-threshold", "1e9"], "host"),
            ({"HPL_BACKEND": "cpu"}, ["-N", "5000"], "host"),
            ({"HPL_BACKEND": "cpu"}, ["-N", "5000", "--backend", "auto"], "device"),
        ):
            run = dry(*args, program=FAKE, env=variable)
            self.assertEqual(run.records("memory")[0]["placement"], placement, run)

    @needs_fake
    def test_without_a_gpu_auto_says_so_and_gpu_refuses(self):
        how = {"program": FAKE, "env": {"FAKECUDA_DEVICES": 0}}
        self.exits(dry("-N", "9", **how), 0, "backend=cpu", "note: running on the CPU, because")
        self.exits(dry("-N", "9", "--backend", "gpu", **how), 4, "rank=0 .* has no GPU")


class Sizing(InputCase):
    def available(self, run, space):
        figure, unit = re.search(rf"{space}_available=([\d.]+)([KMGT])iB", run.out).groups()
        return float(figure) * 1024 ** (1 + "KMGT".index(unit))

    def takes(self, run, space, least, most):
        """The matrix takes this share of that memory, and fits there with its buffers."""
        self.exits(run, 0)
        (memory,) = run.records("memory")
        matrix = 8 * memory["n"] ** 2 / memory["p"] / memory["q"]
        self.assertTrue(least <= matrix / self.available(run, space) <= most * 1.01, run)
        self.assertTrue(matrix < memory[f"{space}_bytes"] <= self.available(run, space) * 1.01, run)
        self.assertEqual((memory["placement"], memory["n"] % memory["nb"]), (space, 0))

    def test_shares_of_host_memory(self):
        self.takes(dry("--auto", "--backend", "cpu"), "host", 0.7, 0.8)
        self.takes(dry("-N", "80%", "-NB", "50", "--backend", "cpu"), "host", 0.78, 0.8)
        self.takes(dry("-N", "12.5%", "-NB", "10", "--backend", "cpu"), "host", 0.12, 0.125)

    @needs_fake
    def test_shares_of_device_memory(self):
        self.takes(dry_on_gpu("--auto", memory=80 * GIB), "device", 0.9, 1)
        self.takes(dry_on_gpu("--auto", memory=2 * GIB), "device", 0.7, 1)
        self.takes(dry_on_gpu("-N", "80%", memory=80 * GIB), "device", 0.75, 0.8)
        self.takes(dry_on_gpu("-N", "50%", "-P", "32", "-Q", "64"), "device", 0.49, 0.5)

    @needs_fake
    def test_the_memory_limit_in_any_unit(self):
        for size in ("2G", "2gib", "2048MB", "2147483648"):
            run = dry_on_gpu("--auto", "--gpu-memory", size)
            self.assertEqual(self.available(run, "device"), 2 * GIB)
            self.takes(run, "device", 0.7, 1)

    @needs_fake
    def test_auto_solves_what_it_planned(self):
        run = Run("--auto", "--gpu-memory", "48M", program=FAKE, ranks=0)
        self.passes(run, 1, "device")
        self.assertGreater(run.tests[0]["n"], 1000)

    @needs_fake
    def test_auto_does_not_pass_an_empty_matrix_when_nothing_fits(self):
        run = Run("--auto", program=FAKE, ranks=0, env={"FAKECUDA_MEMORY": 300 * MIB})
        self.exits(run, 3, "no N can be chosen: .*device_bytes_available=0")
        self.assertEqual(run.tests, [])

    def test_auto_replaces_the_files_sizes_but_not_the_flags(self):
        text = dat(n=[100, 200], nb=[3, 5], p=[2], q=[2], bcast=[4])
        plan = self.plans(dry("--auto", text=text), p=[1], q=[1], bcast=[4], tests=1)
        self.assertTrue(plan["n"][0] > 200 and plan["nb"][0] >= 128, plan)
        self.plans(dry("--auto", "-N", "50", "-NB", "7", text=text), n=[50], nb=[7])

    def test_each_order_gets_its_own_block_size(self):
        run = dry("-N", "100,20000,500", "--backend", "cpu")
        plan = self.plans(run, n=[100, 20000, 500], tests=3)
        small, large, again = (memory["nb"] for memory in run.records("memory"))
        self.assertTrue(small == again < large and plan["nb"] == [small, large], run)

    @needs_fake
    def test_a_dry_run_says_where_each_matrix_would_live(self):
        run = dry_on_gpu("-N", "100,3000,8000,2000000", "--gpu-memory", "256M")
        self.exits(run, 0, r"n=2000000 .* does not fit .* largest_n=\d+")
        places = [memory["placement"] for memory in run.records("memory")]
        self.assertEqual(places, ["host", "device", "split", None])

    def test_a_dry_run_takes_any_grid_and_solves_nothing(self):
        run = dry("--backend", "cpu", text=dat(n=[64000], nb=[100], p=[32, 64], q=[32, 64]))
        self.plans(run, p=[32, 64], tests=2)
        coarse, fine = (memory["host_bytes"] for memory in run.records("memory"))
        self.assertTrue(8 * 1000**2 < fine < 8 * 2000**2 < coarse, run)
        self.assertEqual(run.tests, [])
        self.assertNotRegex(run.out, "T/V|Finished")

    def test_a_dry_run_leaves_the_last_log_alone(self):
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "HPL.out")
            log.write_text("a night's results")
            self.exits(dry(text=dat(output=log, device=8)), 0, "dry run: ")
            self.assertEqual(log.read_text(), "a night's results")

    @needs_fake
    def test_a_poor_block_size_is_honoured_with_one_note(self):
        run = dry_on_gpu("-N", "60000,70000", "-NB", "256", memory=80 * GIB)
        self.plans(run, nb=[256])
        (better,) = re.findall(r"note: nb=256 may cost about \d+% .*; try -NB (\d+)", run.out)
        run = dry_on_gpu("-N", "60000", "-NB", better, memory=80 * GIB)
        self.assertNotIn("may cost", run.out)
        self.assertNotIn("may cost", dry_on_gpu("-N", "2000", "-NB", "16").out)


def flags_in(usages):
    """From lines such as "-i, --input FILE", each flag and what stands for its value."""
    found = (re.fullmatch(r"(-[\w-]+(?:, -[\w-]+)*) ?(\S*)", usage) for usage in usages)
    return {name: match[2] for match in found for name in match[1].split(", ")}


class FlagsAreDocumented(Case):
    maxDiff = None

    def setUp(self):
        text = Run("--help", ranks=0).out
        self.flags = flags_in(re.findall(r"(?m)^  (-\S+(?: -\S+)*(?: [A-Z]+\b| \S+\|\S+)?)", text))
        self.assertEqual(self.flags["--each"], "rank|node")

    def test_in_the_manual_page(self):
        page = (SOURCE / "docs/xhpl.1").read_text()
        options = page.split(".SH OPTIONS\n")[1].split("\n.SH ")[0]
        tags = re.findall(r"(?m)^\.TP\n(.*)", options)
        self.assertEqual(flags_in(re.sub(r"\\f[BIR]|\\", "", tag) for tag in tags), self.flags)

    def complete(self, *words):
        script = """source "$1"; shift; COMP_WORDS=(xhpl "$@"); COMP_CWORD=$#
            read -ra spec < <(complete -p xhpl); "${spec[-2]}"; printf '%s\\0' "${COMPREPLY[@]}"
        """
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "my HPL.dat").touch()
            command = ["bash", "-c", script, "bash", SOURCE / "setup/xhpl.bash", *words]
            out = subprocess.check_output(command, cwd=folder, text=True)
        return set(out.split("\0")) - {""}

    @unittest.skipUnless(shutil.which("bash"), "no bash")
    def test_in_the_completion(self):
        for flag, value in self.flags.items():
            with self.subTest(flag):
                files = {"my HPL.dat"} if value in ("", "FILE") else set()
                offered = set(value.split("|")) if "|" in value else files
                self.assertEqual(self.complete(flag, ""), offered)
        self.assertEqual(self.complete("--dr"), {"--dry-run"})
        self.assertEqual(self.complete("--each", "="), {"rank", "node"})
        self.assertEqual(self.complete("--placement", "=", "s"), {"split"})
        self.assertEqual(self.complete("-"), set(self.flags))
