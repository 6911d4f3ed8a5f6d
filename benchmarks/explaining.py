"""How the time and the memory of `brica explain` grow with the rows of a table."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

SIZES = 25_000, 100_000
ATTRIBUTES, VALUES, WORDS, LENGTH = 6, 10, 30, 10


def write_table(path, rows):
    """The first words spell the attributes. The others, and a tenth of those, are random."""
    rng = np.random.default_rng(0)
    meanings = rng.integers(VALUES, size=(rows, ATTRIBUTES))
    words = rng.integers(WORDS, size=(rows, LENGTH))
    spelt = (meanings + 7 * np.arange(ATTRIBUTES)) % WORDS
    np.copyto(words[:, :ATTRIBUTES], spelt, where=rng.random(spelt.shape) > 0.1)
    lines = [
        " ".join(f"v{value}" for value in meaning) + "," + " ".join(f"w{word}" for word in said)
        for meaning, said in zip(meanings.tolist(), words.tolist(), strict=True)
    ]
    path.write_text("\n".join(["meaning,utterance", *lines]))


with TemporaryDirectory() as folder:
    table, page = Path(folder) / "table.csv", Path(folder) / "page.html"
    for rows in SIZES:
        write_table(table, rows)
        start = time.perf_counter()
        command = [Path(sys.executable).with_name("brica"), "explain", table, "--out", page]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(process.pid, 0)
        assert status == 0
        seconds = time.perf_counter() - start
        print(f"{rows:,} rows: {seconds:.1f} s, {used.ru_maxrss / 1024:.0f} MB")
