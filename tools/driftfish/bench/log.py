"""Reads the log that usr/bench/portable/log.h writes, as a serial capture delivers it.

Only what lies under a correct checksum is believed. All else is noise, and a record that noise has
damaged is noticed by the gap that it leaves in its run's numbers.
"""

import codecs
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from driftfish.bench.results import COUNTERS, TICKS, Result, Results, Run
from driftfish.errors import LaunchError

VERSION = 1
RECORD_BYTES = 512

SEAL = re.compile(rb" #([0-9a-f]{6})\.([1-9]\d{0,6})\.([0-9a-f]{8})")
KIND = re.compile(rb"(?=(?:suite|fact|plan|result|note|done|end) )")
ESCAPE = re.compile(
    rb"\x1b(?:\[[0-?]{0,32}[ -/]{0,4}[@-~]|\][^\a\x1b\n]{0,256}(?:\a|\x1b\\)|[()][ -~]|[78=>cDEHM])"
)
# Line ends go too, as a terminal may have wrapped a record.
UNPRINTABLE = bytes(set(range(256)) - set(range(ord(" "), ord("~") + 1)))
NUMBER = r"(\d{1,20})"
RESULT = re.compile(rf"(\S+) {NUMBER} {NUMBER} {NUMBER} {NUMBER} (\S+)((?: \w+=\S+)+)")


@dataclass(frozen=True)
class Record:
    run: str
    number: int
    kind: str
    text: str


def seal(text: str, run: int = 0, number: int = 1) -> str:
    """The line that a guest would print for this record."""
    line = f"{text} #{run:06x}.{number}."
    return f"{line}{zlib.crc32(line.encode()):08x}\n"


def records(data: bytes) -> Iterator[Record]:
    """The whole records among any bytes."""
    text = ESCAPE.sub(b"", data).translate(None, UNPRINTABLE)
    floor = 0
    for found in SEAL.finditer(text):
        for start in KIND.finditer(text, max(floor, found.start() - RECORD_BYTES), found.start()):
            if zlib.crc32(text[start.start() : found.start(3)]) == int(found[3], 16):
                kind, _, rest = text[start.start() : found.start()].decode().partition(" ")
                yield Record(found[1].decode(), int(found[2]), kind, rest)
                floor = found.end()
                break


def parse_result(text: str) -> Result:
    """Raise ValueError if the text of a "result" record is not one. Later fields are skipped."""
    if not (found := RESULT.fullmatch(text)):
        raise ValueError("it has the wrong fields")
    fields = dict(word.split("=", 1) for word in found[7].split())
    if not {"mean", "p99", "of"} <= fields.keys() or fields.get("clock") not in TICKS:
        raise ValueError("it lacks a field")
    median, least, most, samples = map(int, found.group(2, 3, 4, 5))
    return Result(
        benchmark=fields["of"],
        name=found[1],
        placement=fields.get("place", ""),
        unit=re.sub(r"^ticks(?=/|$)", TICKS[fields["clock"]], found[6]),
        median=median,
        mean=int(fields["mean"]),
        min=least,
        p99=int(fields["p99"]),
        max=most,
        samples=samples,
        counters={name: float(fields[name]) for name in COUNTERS if name in fields},
    )


def read(data: bytes) -> Results:
    """Every run in a capture. Raise LaunchError if it has no record, or is of a later version."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", errors="replace").encode()
    if not (results := assemble(list(records(data)))).runs:
        raise LaunchError("it holds no whole line of a benchmark log")
    return results


def assemble(found: Sequence[Record]) -> Results:
    """A log may be printed twice, and then one copy makes up for what the other has lost."""
    runs: list[dict[int, Record]] = []
    latest: dict[str, dict[int, Record]] = {}
    for record in found:
        if record.run not in latest or latest[record.run].get(record.number, record) != record:
            runs.append({})
            latest[record.run] = runs[-1]
        latest[record.run][record.number] = record
    return Results([_RunReader([run[n] for n in sorted(run)]).run for run in runs])


class _RunReader:
    def __init__(self, found: Sequence[Record]) -> None:
        self.run = Run()
        self._planned: list[str] = []
        self._promised: dict[str, int] = {}  # the results of each benchmark that is done
        self._has_ended = False
        for record in found:
            try:
                self._take(record)
            except ValueError as error:
                self.run.missing.append(f"record {record.number} is skipped: {error}")
        self._name_gaps([record.number for record in found])
        # A program that runs on its own prints nothing but results.
        if any(record.kind != "result" for record in found) or found[0].number > 1:
            self._name_benchmarks()

    def _take(self, record: Record) -> None:
        first, _, rest = record.text.partition(" ")
        if record.kind == "result":
            self.run.results.append(parse_result(record.text))
        elif record.kind == "suite" and first != str(VERSION):
            raise LaunchError(f"its format has version {first}, and this command reads {VERSION}")
        elif record.kind == "fact":
            self.run.facts[first] = rest
        elif record.kind == "plan":
            self._planned += record.text.split()
        elif record.kind == "note":
            self.run.notes.append(f"{first}: {rest}")
        elif record.kind == "done":
            if not (found := re.fullmatch(rf"(ok|failed) {NUMBER}", rest)):
                raise ValueError("it has the wrong fields")
            self._promised[first] = int(found[2])
            self.run.failed += [first] if found[1] == "failed" else []
        self._has_ended |= record.kind == "end"

    def _name_gaps(self, numbers: Sequence[int]) -> None:
        gaps = [
            f"{before + 1}" + (f" to {after - 1}" if after > before + 2 else "")
            for before, after in zip([0, *numbers], numbers, strict=False)
            if after > before + 1
        ]
        if gaps:
            self.run.missing.append(f"these records are damaged or lost: {', '.join(gaps)}")

    def _name_benchmarks(self) -> None:
        have = Counter(result.benchmark for result in self.run.results)
        absent = []
        for name in dict.fromkeys([*self._planned, *self._promised, *have]):
            promised = self._promised.get(name)
            if promised is None and not have[name]:
                absent.append(name)
            elif promised is None:
                self.run.missing.append(f"{name} may have more results than the {have[name]} here")
            elif have[name] < promised:
                self.run.missing.append(
                    f"{name} lacks {promised - have[name]} of {promised} results"
                )
        if not self._has_ended:
            self.run.missing.append("the log is cut off before its end")
        if absent:
            self.run.missing.append(f"these benchmarks are missing: {', '.join(absent)}")
