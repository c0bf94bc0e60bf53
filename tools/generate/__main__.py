"""The generators' command line, as the build calls it."""

import argparse
from pathlib import Path

from generate import capabilities, capability_headers, errors
from hake.source import run_reporting_errors, write_if_changed


def main() -> None:
    parser = argparse.ArgumentParser(prog="generate")
    parser.add_argument("kind", choices=["errors", "capabilities"])
    parser.add_argument("include", type=Path, help="the include folder that takes the headers")
    parser.add_argument("sources", type=Path, nargs="+")
    options = parser.parse_args()

    if options.kind == "errors":
        headers = {"errors/codes.h": errors.header(errors.load(options.sources))}
    else:
        headers = capability_headers.headers(capabilities.load(options.sources[0]))
    for name, text in headers.items():
        write_if_changed(options.include / name, text)


if __name__ == "__main__":
    run_reporting_errors(main)
