"""The command line: flounder NAME.if --header NAME_defs.h --source NAME_stubs.c."""

import argparse
from pathlib import Path

from flounder.header import header_text
from flounder.reader import read_interface
from flounder.stubs import source_text
from hake.source import run_reporting_errors, write_if_changed


def main() -> None:
    parser = argparse.ArgumentParser(prog="flounder", description="Generate message stubs.")
    parser.add_argument("interface", type=Path, help="the NAME.if file")
    parser.add_argument("--header", type=Path, required=True, help="where if/NAME_defs.h goes")
    parser.add_argument("--source", type=Path, required=True, help="where the stubs go")
    arguments = parser.parse_args()

    interface = read_interface(arguments.interface)
    write_if_changed(arguments.header, header_text(interface))
    write_if_changed(arguments.source, source_text(interface))


run_reporting_errors(main)
