"""Time ``taxokit predict`` against ``model.predict`` on the same texts.

The command should take little longer, and its memory should not grow with the file.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import taxokit
from bench.measure import in_new_process
from taxokit.files import read_data


def command(*arguments: object) -> tuple[float, float]:
    """The command's seconds from start to exit, and its peak memory in MB (on Linux)."""
    start = time.perf_counter()
    words = [sys.executable, "-m", "taxokit", *map(str, arguments)]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(process.communicate()[1])
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def write_rows(source: Path, path: Path, rows: int) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text"])
        writer.writerows(enumerate(islice(cycle(read_data(source).X), rows)))


def library(model_file: Path, path: Path, threads: int) -> float:
    """The seconds of ``model.predict`` alone, with the model warm and the texts in memory."""
    model, texts = taxokit.load(model_file, threads=threads), read_data(path).X
    model.predict(texts[:1000])
    start = time.perf_counter()
    model.predict(texts)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with {train,test}.tsv.gz and {tree,names}.tsv")
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 3_000_000])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    folder, threads = args.folder, ("--threads", args.threads)
    print("| Rows | model.predict, s | Command, s | Ratio | Peak MB |\n|---|---|---|---|---|")
    # This process stays small, as a child's peak starts from its parent's size.
    with tempfile.TemporaryDirectory() as scratch:
        model, new, out = (Path(scratch, name) for name in ("model", "new.csv", "out.csv"))
        tree = "--tree", folder / "tree.tsv", "--names", folder / "names.tsv"
        command("fit", folder / "train.tsv.gz", *tree, "--out", model, *threads)
        for rows in args.rows:
            in_new_process(write_rows, folder / "test.tsv.gz", new, rows)
            alone, whole = [], []
            for _ in range(args.repeats):
                alone.append(in_new_process(library, model, new, args.threads))
                whole.append(command("predict", model, new, "--out", out, *threads))
            (seconds, _), peak = min(whole), max(peak for _, peak in whole)
            figures = " | ".join(f"{x:.2f}" for x in (min(alone), seconds, seconds / min(alone)))
            print(f"| {rows:,} | {figures} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
