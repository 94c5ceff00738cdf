"""Runs programs for the benchmarks, and ends the script if one fails."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Record = dict[str, Any]

MPIRUN = shlex.split(os.environ.get("MPIRUN", "mpirun"))
os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")


def run(command: Sequence[object], folder: str | None = None) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{shlex.join(words)} exited with {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout


def records(xhpl: Path, *args: object, ranks: int = 1) -> list[Record]:
    """xhpl's exit status is checked, so every rate here comes with a passing residual."""
    with tempfile.TemporaryDirectory() as folder:
        launcher = [*MPIRUN, "-np", ranks, "--bind-to", "none"]
        run([*launcher, xhpl.resolve(), "--json", "run.json", *args], folder)
        return [json.loads(line) for line in Path(folder, "run.json").read_text().splitlines()]
