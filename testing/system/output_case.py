"""What the tests of output share: patterns for the log, and the rules for its other lines."""

import re

from harness import FAKE, Case, Run

DOUBLE, SINGLE = "=" * 80, "-" * 80
FORBIDDEN = ["WR", "WC", "PASSED", "FAILED", " Gflops", "HPLinpack", "_oo/"]

# In these, # stands for a digit, ~ for a digit or a space, and @ for RFACT's letter.
BANNER = f"{DOUBLE}\nHPLinpack 2.3  --  compatible benchmark for GPUs  --  hpl-cublas VERSION\n"
BANNER += f"{DOUBLE}\n"
PARAMETERS = """
The following parameter values will be used:

N      :       0      100\x20
NB     :      16\x20
PMAP   : Row-major process mapping
P      :       1\x20
Q      :       1\x20
PFACT  :   Right\x20
NBMIN  :       4\x20
NDIV   :       2\x20
RFACT  :   Crout\x20
BCAST  :  1ringM\x20
DEPTH  :       1\x20
SWAP   : Mix (threshold = 64)
L1     : transposed form
U      : transposed form
EQUIL  : yes
ALIGN  : 8 double precision words

"""
RESULT = f"""{DOUBLE}
T/V                N    NB     P     Q               Time                 Gflops
{SINGLE}
WR11@2R4        ~~~#   ~~#     1     1             ~~#.##             #.####e+##
HPL_pdgesv() start time DATE

HPL_pdgesv() end time   DATE

"""
RESIDUAL = f"{SINGLE}\n||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)=   #.########e+## ...... "
PASSED = RESULT + RESIDUAL + "PASSED\n"
FAILED = f"""{RESULT}{RESIDUAL}FAILED
||Ax-b||_oo  . . . . . . . . . . . . . . . . . =        ~~~#.######
||A||_oo . . . . . . . . . . . . . . . . . . . =        ~~~#.######
||A||_1  . . . . . . . . . . . . . . . . . . . =        ~~~#.######
||x||_oo . . . . . . . . . . . . . . . . . . . =        ~~~#.######
||x||_1  . . . . . . . . . . . . . . . . . . . =        ~~~#.######
||b||_oo . . . . . . . . . . . . . . . . . . . =        ~~~#.######
"""
ANY_PARAMETERS = (
    r"\nThe following parameter values will be used:\n\n"
    r"(?:(?:(?:N|NB|PMAP|P|Q|[PR]FACT|NBMIN|NDIV|BCAST|DEPTH|SWAP|L1|U|EQUIL) *:| {8}).*\n)+"
    r"ALIGN  : \d+ double precision words\n\n"
)


def summary(passed=0, failed=0, skipped=0, unchecked=0):
    checks = f"{passed:15} tests completed and passed residual checks,\n"
    checks += f"{failed:15} tests completed and failed residual checks,\n"
    if unchecked:
        checks = f"{unchecked:15} tests completed without checking,\n"
    return (
        f"{DOUBLE}\n\nFinished {passed + failed + skipped + unchecked:6} tests with the following "
        f"results:\n{checks}{skipped:15} tests skipped because of illegal input values.\n"
        f"{SINGLE}\n\nEnd of Tests.\n{DOUBLE}\n"
    )


def pattern(form):
    text = re.escape(form).replace(r"\#", r"\d").replace(r"\~", r"[ \d]").replace(r"e\+", "e[-+]")
    text = text.replace("DATE", r"\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}")
    return text.replace("VERSION", r"\d+\.\d+\.\d+").replace("@", "[LCR]")


def log_pattern(*blocks):
    """xhpl's own lines may stand between the blocks, and nowhere else."""
    return r"\A" + "(?:xhpl: .*\n)*".join(blocks) + r"\Z"


def whole_log(*results, **counts):
    ending = map(pattern, (*results, summary(**counts)))
    return log_pattern(pattern(BANNER), ANY_PARAMETERS, *ending)


def solve(*args, **how):
    return Run(*args, **{"ranks": 0, **how})


def on_fake(*args, **how):
    return solve("--gpu-threshold", "0", *args, program=FAKE, **how)


class OutputCase(Case):
    def setUp(self):
        self.folder = self.new_folder()

    def obeys_the_rules(self, run):
        """Besides the classic blocks there are only xhpl's own lines, which fool no parser."""
        blocks = [pattern(BANNER), ANY_PARAMETERS, *map(pattern, (FAILED, PASSED, RESULT))]
        blocks.append(re.sub(r"(\\ )+0", lambda _: r" +\d+", pattern(summary())))
        lines = (re.sub("|".join(blocks), "", run.out) + run.err).split("\n")[:-1]
        self.assertTrue(lines, run)
        for line in lines:
            self.assertRegex(line, r"\Axhpl: [^\x00-\x1f\x7f]+\Z")
            self.assertEqual([word for word in FORBIDDEN if word in line], [], line)
