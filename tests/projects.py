"""A throwaway project folder, and small tables to study in it."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import numpy as np
import polars as pl
from click.testing import CliRunner

import specc
from specc.cli.main import main

ROOT = Path(__file__).parent.parent


def smooth_table(rows=60, seed=0):
    """y follows a, b and the text column `kind`, with a little noise. It is always above 0."""
    random = np.random.default_rng(seed)
    a, b, c = random.uniform(1, 3, (3, rows))
    kind = random.choice(["round", "square"], rows)
    y = 5 + 2 * a + np.sin(2 * b) + (kind == "round") + random.normal(0, 0.1, rows)
    return pl.DataFrame({"a": a, "b": b, "c": c, "kind": kind, "y": y})


class Project:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        """Stores a frame as CSV, or text without its indent."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pl.DataFrame):
            content.write_csv(path)
        else:
            path.write_text(dedent(content).lstrip("\n"), encoding="utf-8")
        return path

    def spec(self, text, table=None, name="study.yaml"):
        """A spec on `table.csv`, with the target y unless the text names another."""
        if table is not None or not (self.folder / "table.csv").exists():
            self.write("table.csv", smooth_table() if table is None else table)
        text = dedent(text).strip("\n") + "\n"
        defaults = {"data": "table.csv", "target": "y"}
        lacking = [f"{key}: {value}\n" for key, value in defaults.items() if f"\n{key}:" not in f"\n{text}"]
        return self.write(name, text + "".join(lacking))

    def run(self, text, table=None, name="study.yaml", workers=1, **options):
        return specc.run(self.spec(text, table, name), project=self.folder, workers=workers, **options)

    def sql(self, query):
        return specc.sql(query, project=self.folder)

    def cli(self, *arguments):
        """The command line, in this process. A traceback fails the test."""
        return CliRunner().invoke(
            main, ["-C", str(self.folder), *map(str, arguments)], catch_exceptions=False
        )

    def python(self, *arguments, **variables):
        """A process of its own, which costs seconds."""
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | variables,
            capture_output=True,
            encoding="utf-8",
        )
