"""Writes build/build.ninja for the tree in the current folder."""

from pathlib import Path

from hake.layout import Layout
from hake.source import run_reporting_errors
from hake.tree import configure

if __name__ == "__main__":
    run_reporting_errors(lambda: configure(Layout(Path())))
