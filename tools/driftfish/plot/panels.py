"""What each figure of the report shows, as numbers. Nothing here needs matplotlib."""

import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from driftfish.bench.results import LINUX, OURS, TICKS, Key, Result, Results

Kind = Literal["bars", "rows", "stacked", "lines"]
Value = float | list[float]  # a list is a range
BYTES_PER_UNIT = {"k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
PAGE_NAMES = {"4k": "4 KiB pages", "2m": "2 MiB pages", "1g": "1 GiB pages"}


@dataclass
class Panel:
    """For "lines", the labels are numbers, perhaps with k, m or g."""

    kind: Kind
    title: str
    unit: str = ""
    across: str = ""  # what the labels are
    series: dict[str, dict[str, Value]] = field(default_factory=dict)

    def add(self, series: str, label: str, value: Value) -> None:
        self.series.setdefault(PAGE_NAMES.get(series, series), {})[label] = value


@dataclass(frozen=True)
class Publication:
    source: str
    machine: str
    remark: str
    panel: Panel | None


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    caption: str
    needs: str  # the benchmarks
    panels: list[Panel]  # none if they were not run
    published: Publication | None


def number_of(label: str) -> int:
    return int(label.rstrip("kmg")) * BYTES_PER_UNIT.get(label[-1], 1)


class _Medians:
    def __init__(self, results: Results) -> None:
        self.ours, self.linux = results.of(OURS), results.of(LINUX)
        if not self.ours:  # a log that has lost its beginning
            self.ours = results.of(next((s for s in results.systems() if s != LINUX), OURS))

    def matches(self, benchmark: str, pattern: str) -> Iterator[tuple[re.Match[str], Result]]:
        for key, result in self.ours.items():
            is_wanted = key.benchmark == benchmark and key.quantity != "messages"
            if is_wanted and (found := re.fullmatch(pattern, key.name, re.ASCII)):
                yield found, result

    def panel(
        self, kind: Kind, title: str, benchmark: str, pattern: str, across: str = ""
    ) -> Panel:
        """The pattern's groups `label` and `series` say where a result goes."""
        panel = Panel(kind, title, across=across)
        for found, result in self.matches(benchmark, pattern):
            panel.add(found.groupdict().get("series", ""), found["label"], result.median)
            panel.unit = result.unit.replace("/1000", " per 1,000 updates").replace("/", " per ")
        return panel

    def bars(self, title: str, rows: Mapping[str, Key], divisor: int = 1) -> Panel:
        panel = Panel("bars", title)
        for label, key in rows.items():
            if result := self.ours.get(key):
                panel.add("", label, result.median / divisor)
                panel.unit = result.unit
        return panel


COUNT, SIZE, PAGE = r"[1-9]\d{0,8}", r"[1-9]\d{0,5}[kmg]", "4k|2m|1g"


def _operations(medians: _Medians) -> list[Panel]:
    panel = Panel("rows", "Median of each operation")
    for name, rows in (("Driftfish", medians.ours), ("Linux", medians.linux)):
        for key, result in rows.items():
            is_headline = key.name == key.benchmark and result.unit in TICKS.values()
            if is_headline and result.median and key.name != "timer":
                panel.add(name, str(key), result.median)
                panel.unit = result.unit
    return [panel]


def _appel_li(medians: _Medians) -> list[Panel]:
    flushes = "(?P<series>library|direct)_(?P<label>full|selective|default)"
    return [
        medians.panel("bars", test, "appel_li", f"{test}_{flushes}", "TLB flush")
        for test in ("prot1", "protN")
    ]


def _map_scaling(medians: _Medians) -> list[Panel]:
    panels = []
    for step in ("map", "protect", "unmap"):
        panels.append(Panel("lines", step, across="buffer, in bytes"))
        for found, result in medians.matches("map_scaling", f"{step}_({SIZE})_on_({PAGE})"):
            pages = number_of(found[1]) / number_of(found[2])
            panels[-1].add(found[2], found[1], result.median / pages)
            panels[-1].unit = f"{result.unit} per page"
    return panels


def _random_access(medians: _Medians) -> list[Panel]:
    pattern = f"updates_(?P<label>{SIZE})_on_(?P<series>{PAGE})"
    return [medians.panel("lines", "Updates", "random_access", pattern, "table, in bytes")]


def _pagerank(medians: _Medians) -> list[Panel]:
    pattern = f"rank_(?P<label>single|distributed|replicated)_(?P<series>{PAGE})"
    panel = medians.panel("bars", "Four iterations", "pagerank", pattern)
    for name, values in panel.series.items():  # in the paper's order
        panel.series[name] = dict(sorted(values.items(), key=lambda item: item[0] != "single"))
    return [panel]


def _gcbench(medians: _Medians) -> list[Panel]:
    pattern = "gc_(?P<label>faults|dirty)"
    return [medians.panel("bars", "Whole run", "gcbench", pattern, "write barrier")]


def _colouring(medians: _Medians) -> list[Panel]:
    pattern = "(?P<label>small|large)_(?P<series>alone|together|coloured)"
    return [medians.panel("bars", "Updates", "colouring", pattern, "table")]


def _invocation(medians: _Medians) -> list[Panel]:
    rows = {"empty invocation": Key("invoke", "invoke")}
    for way, name in (("walk", "walk"), ("mmu", "MMU")):
        rows |= {f"{name}, {t} TLB": Key("lookup", f"lookup/{way}/{t}") for t in ("warm", "cold")}
    return [medians.bars("Invocation", rows)]


def _by_mdb_size(verb: str) -> Callable[[_Medians], list[Panel]]:
    pattern = rf"(?P<series>{verb}_\w+)/(?P<label>{COUNT})"
    across = "capabilities in the mapping database"
    return lambda medians: [medians.panel("lines", verb.title(), "by_mdb_size", pattern, across)]


def _delete_cnode(medians: _Medians) -> list[Panel]:
    rows = {
        "4 slots": Key("by_mdb_size", "delete_cnode_4/256"),
        "256 slots": Key("delete_cnode_256", "delete_cnode_256"),
    }
    return [medians.bars("Deleting a CNode", rows)]


def _breakdown(medians: _Medians) -> list[Panel]:
    pattern = r"(?P<label>\w+)/(?P<series>[\w, ]+)"
    return [medians.panel("stacked", "Phases, with tracing on", "breakdown", pattern)]


def _null_rpc(medians: _Medians) -> list[Panel]:
    rows = {
        "walk": Key("lookup", "lookup/walk/call_reply"),
        "MMU": Key("lookup", "lookup/mmu/call_reply"),
        "walk, with a capability": Key("call_reply_cap", "call_reply_cap"),
    }
    return [medians.bars("Call and reply", rows)]


def _one_way(medians: _Medians) -> list[Panel]:
    lines = (key for key in medians.ours if key.name == "xcore_line")
    rows = {f"cache line, {key.placement}": key for key in lines}
    rows["call, two domains"] = Key("call_reply", "call_reply")
    return [medians.bars("Half a round trip", rows, divisor=2)]


def _heap(medians: _Medians) -> list[Panel]:
    loads = r"heap_loads/(?P<label>threadtest|shbench)/(?P<series>\w+)"
    footprints = r"heap_loads/footprint_(?P<label>\w+)/(?P<series>\w+)"
    return [
        medians.panel("bars", "Allocating and freeing a block", "heap_loads", loads),
        medians.panel(
            "bars", "Footprint, against the peak of live bytes", "heap_loads", footprints
        ),
    ]


def _bulk(benchmark: str, label: str, across: str) -> Callable[[_Medians], list[Panel]]:
    route = r"(?P<series>(?:full|half|none)/(?:local|xcore))"
    return lambda medians: [
        medians.panel("lines", title, benchmark, f"{kind}/{route}/{label}", across)
        for kind, title in (("trip", "Round trip"), ("stream", "Streamed, per buffer"))
    ]


def _shape(shape: str) -> Callable[[_Medians], list[Panel]]:
    pattern = rf"{shape}_(?P<series>\w+)/(?P<label>{COUNT})"
    return lambda medians: [
        medians.panel("lines", f"Revoking a {shape}", f"revoke_{shape}", pattern, "capabilities")
    ]


def _file_workloads(medians: _Medians) -> list[Panel]:
    one = Panel("lines", "One file server", across="instances")
    many = Panel("lines", "A file server on each core", across="instances")
    for found, result in medians.matches("file_workloads", rf"(\w+)_x({COUNT})_fs({COUNT})"):
        for panel in [one, many] if found[2] == "1" else [one if found[3] == "1" else many]:
            panel.add(found[1], found[2], result.median)
            panel.unit = f"{result.unit} per instance"
    return [one, many]


HIDDEN = (
    "Under -icount a miss in the TLB or a cache costs nothing, so only hardware shows a difference."
)
SUMMED = (
    "Under -icount the instructions of all cores are added up, so it shows work and no speed-up."
)
RELATED = "Ours is a related experiment: one shared heap, beside newlib's allocator."
ROUTES = "A line is a level of trust, on one core (local) or between cores (xcore)."

# Name, title, the benchmarks that it needs, caption, panels.
FIGURES: list[tuple[str, str, str, str, Callable[[_Medians], list[Panel]]]] = [
    ("operations", "Single operations", "", "Linux runs its nearest equivalent.", _operations),
    ("appel_li", "Appel and Li's primitives", "appel_li", "", _appel_li),
    ("map_scaling", "Map, protect and unmap", "map_scaling", "", _map_scaling),
    ("random_access", "RandomAccess by page size", "random_access", HIDDEN, _random_access),
    ("pagerank", "PageRank by page size and placement", "pagerank", SUMMED, _pagerank),
    ("gcbench", "GCBench by write barrier", "gcbench", "", _gcbench),
    ("colouring", "Cache colouring", "colouring", HIDDEN, _colouring),
    ("invocation", "Invoking a capability", "invoke lookup", "", _invocation),
    ("delete", "Deleting a capability", "by_mdb_size", "", _by_mdb_size("delete")),
    ("delete_cnode", "Deleting a CNode", "by_mdb_size delete_cnode_256", "", _delete_cnode),
    ("revoke", "Revoking a capability", "by_mdb_size", "", _by_mdb_size("revoke")),
    ("retype", "Retyping a capability", "by_mdb_size", "", _by_mdb_size("retype")),
    ("breakdown", "Where a capability operation goes", "breakdown", "", _breakdown),
    ("null_rpc", "Null RPC by way of lookup", "lookup call_reply_cap", "", _null_rpc),
    ("one_way", "Messages by placement", "xcore_line call_reply", HIDDEN, _one_way),
    ("heap", "The heap", "heap_loads", RELATED, _heap),
    (
        *("bulk_size", "Bulk transfer by buffer size", "bulk_by_size", ROUTES),
        _bulk("bulk_by_size", f"(?P<label>{SIZE})", "buffer, in bytes"),
    ),
    (
        *("bulk_hops", "Bulk transfer by placement and hops", "bulk_hops", ROUTES),
        _bulk("bulk_hops", r"(?P<label>\d)hops", "domains in between"),
    ),
    ("revoke_chain", "Revoking a chain", "revoke_chain", SUMMED, _shape("chain")),
    ("revoke_tree", "Revoking a tree", "revoke_tree", SUMMED, _shape("tree")),
    (
        "file_workloads",
        "Applications on the file service",
        "file_workloads",
        SUMMED,
        _file_workloads,
    ),
]


def publications() -> dict[str, Publication]:
    data = tomllib.loads(Path(__file__).with_name("published.toml").read_text())
    found = {}
    for name, entry in data["figures"].items():
        paper = data["papers"][entry["paper"]]
        machine = entry.get("machine", paper["machine"])
        panel = None
        if "series" in entry:
            panel = Panel("bars", machine, entry["unit"], series=entry["series"])
        source = f"{paper['citation']}, {entry['where']}"
        found[name] = Publication(source, machine, entry.get("remark", ""), panel)
    return found


def figures(results: Results) -> Iterator[Figure]:
    medians, published = _Medians(results), publications()
    for name, title, needs, caption, build in FIGURES:
        panels = [panel for panel in build(medians) if panel.series]
        yield Figure(name, title, caption, needs, panels, published.get(name))
