"""Reads the trace buffers that the kernel dumps, and writes them as JSON that Perfetto opens."""

import enum
import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from driftfish.errors import LaunchError

# These follow barrelfish_kpi/trace.h, trace_dump.c and monitor/capops/message.h.
MAGIC, DUMP_VERSION = b"DRIFTTRC", 1
HEADER, COUNT, RECORD = struct.Struct("<8sQQQ"), struct.Struct("<Q"), struct.Struct("<QIHH")
RECORDS = 32768
SYSTEM = 0xFFFF
MESSAGE_KINDS = ("request", "question", "answer", "delivery", "reply", "flush", "flushed")

FILE_VERSION = 1
Json = dict[str, object]


class Event(enum.IntEnum):
    RUN = 0
    MONITOR = enum.auto()
    START = enum.auto()
    NAME = enum.auto()
    SEND = enum.auto()
    RECEIVE = enum.auto()
    LMP = enum.auto()
    RETYPE = enum.auto()
    DELETE = enum.auto()
    SWEEP = enum.auto()
    TAKE = enum.auto()
    EXAMINE = enum.auto()
    DELIVER = enum.auto()
    COMPLETE = enum.auto()
    DONE = enum.auto()


@dataclass(frozen=True, order=True)
class Record:
    time: int
    core: int
    argument: int
    event: int
    subsystem: int

    def is_a(self, *events: Event) -> bool:
        return self.subsystem == SYSTEM and self.event in events

    def begins_work(self) -> bool:
        return self.subsystem == SYSTEM and Event.RETYPE <= self.event < Event.DONE


@dataclass(frozen=True)
class Trace:
    ticks_per_ms: int
    cores: list[list[Record]]
    overwritten: int


def read(dump: bytes) -> Trace:
    try:
        magic, version, ticks_per_ms, core_count = HEADER.unpack_from(dump)
        if (magic, version) != (MAGIC, DUMP_VERSION):
            raise LaunchError("the kernel's trace has another format than this command reads")
        cores, overwritten, at = [], 0, HEADER.size
        for core in range(core_count):
            (count,) = COUNT.unpack_from(dump, at)
            kept, at = min(count, RECORDS), at + COUNT.size
            fields = (RECORD.unpack_from(dump, at + i * RECORD.size) for i in range(kept))
            records = [Record(time, core, *rest) for time, *rest in fields if time]
            cores.append(sorted(records, key=lambda record: record.time))
            overwritten, at = overwritten + count - kept, at + kept * RECORD.size
    except struct.error:
        raise LaunchError("the trace was cut short") from None
    return Trace(ticks_per_ms, cores, overwritten)


class _Lane:
    """Turns one core's records into slices for whoever ran, and for the work done within them."""

    def __init__(self, trace: Trace, core: int) -> None:
        self._scale = 1000 / trace.ticks_per_ms
        self._core = core
        self._names: dict[int, bytearray] = {}
        self._slices: list[tuple[bytearray, int, int]] = []
        self._running: Record | None = None
        self._work: Record | None = None
        self._local_arrows: dict[int, Record] = {}
        self._events: list[Json] = [
            self._event("M", "thread_name", 0, args={"name": f"core {core}"})
        ]
        for record in trace.cores[core]:
            self._take(record)
        if trace.cores[core]:
            self._end_run(trace.cores[core][-1].time + 1)

    def events(self) -> Iterator[Json]:
        # A domain says its name only once it runs.
        for name, start, end in self._slices:
            yield self._slice(name.rstrip(b"\0").decode(errors="replace") or "domain", start, end)
        yield from self._events

    def _event(self, phase: str, name: str, time: int, **more: object) -> Json:
        place = {"pid": 1, "tid": self._core + 1, "ts": round(time * self._scale, 3)}
        return {"ph": phase, "name": name, **place, **more}

    def _slice(self, name: str, start: int, end: int) -> Json:
        duration = round(end * self._scale, 3) - round(start * self._scale, 3)
        return self._event("X", name, start, dur=round(duration, 3))

    def _end_work(self, time: int) -> None:
        if self._work:
            self._events.append(
                self._slice(Event(self._work.event).name.lower(), self._work.time, time)
            )
        self._work = None

    def _end_run(self, time: int) -> None:
        self._end_work(time)
        if (run := self._running) and run.argument:
            name = bytearray(b"monitor") if run.is_a(Event.MONITOR) else self._name_of(run)
            self._slices.append((name, run.time, time))

    def _name_of(self, record: Record) -> bytearray:
        return self._names.setdefault(record.argument, bytearray())

    def _arrow(self, phase: str, name: str, time: int, identity: str) -> None:
        self._events.append(self._event(phase, name, time, cat="message", id=identity, bp="e"))

    def _take_message(self, record: Record) -> None:
        peer, kind, number = (
            record.argument >> 24,
            record.argument >> 16 & 0xFF,
            record.argument & 0xFFFF,
        )
        name = MESSAGE_KINDS[kind] if kind < len(MESSAGE_KINDS) else "message"
        sender, receiver = (self._core, peer) if record.is_a(Event.SEND) else (peer, self._core)
        identity = hex((sender + 1) << 24 | receiver << 16 | number)
        self._arrow("s" if record.is_a(Event.SEND) else "f", name, record.time, identity)

    def _take(self, record: Record) -> None:
        if record.subsystem != SYSTEM:
            name, arguments = f"{record.subsystem}.{record.event}", {"argument": record.argument}
            self._events.append(self._event("i", name, record.time, s="t", args=arguments))
        elif record.is_a(Event.RUN, Event.MONITOR):
            self._end_run(record.time)
            self._running = record
            if sent := self._local_arrows.pop(record.argument, None):
                identity = hex((self._core + 1) << 56 | sent.time)
                self._arrow("s", "lmp", sent.time, identity)
                self._arrow("f", "lmp", record.time, identity)
        elif record.is_a(Event.START):
            self._names[record.argument] = bytearray()
        elif record.is_a(Event.NAME) and self._running:
            self._name_of(self._running).extend(record.argument.to_bytes(4, "little"))
        elif record.is_a(Event.SEND, Event.RECEIVE):
            self._take_message(record)
        elif record.is_a(Event.LMP) and self._running and self._running.argument:
            self._local_arrows.setdefault(record.argument, record)
        elif record.begins_work() or record.is_a(Event.DONE):
            self._end_work(record.time)
            self._work = record if record.begins_work() else None


def write_json(trace: Trace, path: Path) -> None:
    events = [event for core in range(len(trace.cores)) for event in _Lane(trace, core).events()]
    about = {"format": "driftfish-trace", "version": FILE_VERSION, "overwritten": trace.overwritten}
    try:
        path.write_text(json.dumps({"otherData": about, "traceEvents": events}))
    except OSError as error:
        raise LaunchError(f"cannot write the trace to {path}: {error.strerror}") from None
