"""record check [NAME...] | renew [NAME...] | documents: see usr/bench/targets.mk."""

import sys
from pathlib import Path

from driftfish.bench import catalogue, files
from driftfish.bench.results import OURS, Results
from driftfish.errors import LaunchError
from record import documents, judge, measure

ROOT = Path(__file__).resolve().parents[2]


def _check(patterns: list[str]) -> bool:
    known = catalogue.load()
    names = catalogue.select(measure.recorded(known), patterns)
    recorded = files.load(documents.record_path(ROOT, documents.MAIN)).of(OURS)
    # A row that cannot be judged still runs if it shares a boot, as it did for the record.
    names = [name for name in names if known[name].repeats or not known[name].program]
    now, has_run = measure.for_check(ROOT, known, names)
    findings = list(judge.findings(recorded, now.of(OURS), [n for n in names if known[n].repeats]))
    for finding in findings:
        if finding.remark:
            print(finding.remark)
    failures = sum(finding.fails for finding in findings)
    print(f"bench-check: {len(findings) - failures} hold, {failures} do not")
    if failures:
        print("If that is intended, `make bench-record` records the counts anew.")
    return has_run and not failures


def _merged(old: Results, new: Results, names: list[str]) -> Results:
    """The new runs, and the old ones of other benchmarks, in the order of `names`."""
    renewed = {result.benchmark for run in new.runs for result in run.results}
    others = set(names) - renewed
    for run in old.runs:
        run.results = [result for result in run.results if result.benchmark in others]
    runs = [run for run in [*old.runs, *new.runs] if run.results]
    return Results(sorted(runs, key=lambda run: names.index(run.results[0].benchmark)))


def _renew(patterns: list[str]) -> bool:
    """A run that fails leaves the old record in place."""
    known = catalogue.load()
    names = measure.recorded(known)
    parts, has_run = measure.for_record(ROOT, known, catalogue.select(names, patterns))
    if has_run and patterns:
        old = files.load(documents.record_path(ROOT, documents.MAIN))
        parts[documents.MAIN] = _merged(old, parts[documents.MAIN], names)
    folder = ROOT / "build/failed-record"
    for name, results in parts.items():
        path = documents.record_path(ROOT, name) if has_run else folder / f"{name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write(path, files.to_json(results))
    if not has_run:
        print(f"The record is unchanged, as a run failed. What was measured is in {folder}.")
    return has_run and _rewrite()


def _rewrite() -> bool:
    texts, unknown = documents.rendered(ROOT)
    for path, text in texts.items():
        if text != path.read_text():
            files.write(path, text)
            print(f"rewrote {path.relative_to(ROOT)}")
    for figure in unknown:
        print(f"error: the record has nothing for {figure}")
    return not unknown


def main() -> int:
    try:
        match sys.argv[1:]:
            case ["check", *patterns]:
                return 0 if _check(patterns) else 1
            case ["renew", *patterns]:
                return 0 if _renew(patterns) else 1
            case ["documents"]:
                return 0 if _rewrite() else 1
            case _:
                sys.exit(__doc__)
    except LaunchError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    sys.exit(main())
