"""The format csv: a row for each GPU in each run."""

from __future__ import annotations

import csv
import io
import math
import re

from .cards import COUNTERS, Reading
from .rates import preferred
from .records import child, number
from .summary import Summary
from .words import date_of

SENSORS = ("highest_celsius", "highest_memory_celsius", "mean_watts", "lowest_megahertz", *COUNTERS)
COLUMNS = (
    "time", "file", "host", "pci", "uuid", "serial", "model", "verdict", "findings", "n", "math",
    "gflops", "grid_gflops_per_gpu", "grid_gpus", "mxp_gflops", "dgemm_gflops", "memory_gbs",
    *SENSORS,
)  # fmt: skip
# Where a spreadsheet would begin a formula. Some split a line at its semicolons.
FORMULA = re.compile(r'(^|;)(?=[\s"]*[-+=@])')


def cell_of(value: str | float) -> str | float:
    if isinstance(value, str):
        return FORMULA.sub(r"\1'", value)
    if math.isnan(value):
        return ""
    rounded = value if value == int(value) else float(f"{value:.7g}")
    return int(rounded) if rounded == int(rounded) else rounded


def rate_cells(reading: Reading) -> list[str | float]:
    """From `n` to `memory_gbs`. `n` and `math` are those of the first rate that it has."""
    solves = [rate for rate in reading.rates if rate.test and rate.stage != "mxp"]
    alone = preferred(rate for rate in solves if rate.scope == "gpu")
    shared = preferred(
        r for r in solves if r.scope != "gpu" and (not alone or r.math == alone.math)
    )
    mxp = preferred(r for r in reading.rates if r.scope == "gpu" and r.math == "mixed")
    dgemm = child(child(reading.probe, "gemm"), "fp64")
    first = alone or shared
    return [
        first.n if first else "",
        first.math if first else "",
        alone.gflops if alone else "",
        shared.gflops / len(shared.gpus) if shared else "",
        len(shared.gpus) if shared else "",
        mxp.gflops if mxp else "",
        1000 * number(dgemm, "teraops") if dgemm.get("verdict") == "ok" else "",
        number(child(reading.probe, "gigabytes_per_second"), "device"),
    ]


def as_csv(summary: Summary, readings: list[Reading] | None = None) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerow(COLUMNS)
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for reading in summary.cards.readings if readings is None else readings:
        run, gpu, blame = reading.run, reading.gpu, summary.blame_in[reading.run]
        time = date_of(run.start, "%Y-%m-%dT%H:%M:%SZ").strip("–")
        kinds = " ".join(dict.fromkeys(finding.kind for finding in blame.findings(gpu)))
        row = [
            time, run.path, gpu.host, gpu.pci, gpu.uuid, summary.cards.of[gpu].serial, gpu.model,
            blame.verdict([reading]), kinds, *rate_cells(reading), *map(reading.figure, SENSORS),
        ]  # fmt: skip
        writer.writerow(map(cell_of, row))
    return out.getvalue()
