"""Fuzzes each reader for a while, and says how many inputs it got: `make fuzz`."""

import argparse
import contextlib
import importlib
import itertools
import os
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT), str(ROOT / "tools")]

from tests.fuzz import seeds  # noqa: E402

OUTPUT = ROOT / "build/fuzz"
READERS = sorted(
    path.stem[len("test_") : -len("_reader")]
    for path in Path(__file__).parent.glob("test_*_reader.py")
)
INPUT_BYTES_MAX = 16384
HANG_SECONDS = 60


def libfuzzer(target, corpus, *options):
    """The command that fuzzes a target from its seeds and whatever else is in `corpus`."""
    seeds.write(target, corpus)
    limits = [f"-max_len={INPUT_BYTES_MAX}", f"-timeout={HANG_SECONDS}"]
    saving = f"-artifact_prefix={corpus}-"
    return [ROOT / "build/host/fuzz" / target, *limits, saving, *options, corpus]


def _run_libfuzzer(target, seconds):
    log = OUTPUT / f"{target}.log"
    options = [f"-max_total_time={seconds}", "-print_final_stats=1"]
    command = libfuzzer(target, OUTPUT / target, *options)
    with log.open("w") as output:
        status = subprocess.run(command, stderr=output).returncode
    if status != 0:
        raise AssertionError(f"see {log}")
    return int(re.search(rb"number_of_executed_units: (\d+)", log.read_bytes())[1])


def _run_hypothesis(reader, seconds):
    from tests.fuzz import files

    files.explore(seconds)
    module = importlib.import_module(f"tests.fuzz.test_{reader}_reader")
    properties = [each for each in vars(module).values() if hasattr(each, "is_hypothesis_test")]
    # Hypothesis would offer to reproduce the end of the time. A failure carries its own notes.
    with contextlib.suppress(files.TimeIsUp), contextlib.redirect_stdout(None):
        for check in itertools.cycle(properties):
            check()
    return files.input_count


def _processor_seconds():
    return sum(os.times()[:4])


def _run(target, seconds):
    inputs = (_run_hypothesis if target in READERS else _run_libfuzzer)(target, seconds)
    return f"{inputs} inputs in {_processor_seconds():.0f} processor seconds"


def main():
    known = [*seeds.TARGETS, *READERS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, required=True)
    parser.add_argument("targets", nargs="*", help=", ".join(known))
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(known):
        parser.error(f"there is no target {unknown.pop()}; expected one of {', '.join(known)}")

    OUTPUT.mkdir(exist_ok=True)
    failed = False
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), max_tasks_per_child=1) as pool:
        runs = {t: pool.submit(_run, t, arguments.seconds) for t in arguments.targets or known}
        for target, run in runs.items():
            if error := run.exception():
                failed = True
                print(f"{target}: FAILED: {error!r}", *getattr(error, "__notes__", []), sep="\n")
            else:
                print(f"{target}: {run.result()}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
