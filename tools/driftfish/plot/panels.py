"""What each figure of the report shows, as numbers. Nothing here needs matplotlib."""

import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from driftfish.bench import catalogue, efficiency
from driftfish.bench.results import AWAY, LINUX, OURS, TICKS, Key, Result, Results
from driftfish.errors import LaunchError

Kind = Literal["bars", "rows", "stacked", "lines"]
Value = float | list[float]  # a list is a range
BYTES_PER_UNIT = {"k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
# What a figure calls the parts of results' names.
WORDS = {
    "4k": "4 KiB pages",
    "2m": "2 MiB pages",
    "1g": "1 GiB pages",
    "mmu": "MMU",
    "warm": "warm TLB",
    "cold": "cold TLB",
    "dirty": "dirty bits",
    "call_reply": "warm TLB",
    "call_reply_cold": "cold TLB",
    "call_reply_cap": "capability, warm TLB",
    "call_reply_cap_cold": "capability, cold TLB",
    "driftfish": "Driftfish",
    "shared": "one shared heap",
    "separate": "a heap each",
}


@dataclass
class Panel:
    """For "lines", the labels are numbers, perhaps with k, m or g."""

    kind: Kind
    title: str
    unit: str = ""
    across: str = ""  # what the labels are
    series: dict[str, dict[str, Value]] = field(default_factory=dict)
    band: tuple[float, float, str] | None = None  # a range of values to mark, and what it is
    order: list[str] = field(default_factory=list)  # of the series, if it must match other panels'

    @property
    def is_sideways(self) -> bool:
        return self.kind in ("rows", "stacked")

    def add(self, series: str, label: str, value: Value, unit: str) -> None:
        """Raises LaunchError if the panel has values in another unit."""
        unit = unit.replace("/1000", " per 1,000 updates").replace("/", " per ")
        if self.unit not in ("", unit):
            raise LaunchError(f"the units differ: one axis cannot mix {self.unit} and {unit}")
        self.unit = unit
        self.series.setdefault(series, {})[label] = value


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
        ours = results.of(OURS)
        if not ours:  # a log that has lost its beginning
            ours = results.of(next((s for s in results.systems() if s != LINUX), OURS))
        # A row that is repeated on another core has the same name, and would replace core 0's.
        self.ours, self.linux = (
            {key: result for key, result in rows.items() if key.placement != AWAY}
            for rows in (ours, results.of(LINUX))
        )

    def matches(self, benchmark: str, pattern: str) -> Iterator[tuple[str, re.Match[str], Result]]:
        """Each with its series: the pattern's group `series`, and the system if Linux ran too."""
        has_linux = any(key.benchmark == benchmark for key in self.linux)
        for system, rows in (("Driftfish" * has_linux, self.ours), ("Linux", self.linux)):
            for key, result in rows.items():
                is_wanted = key.benchmark == benchmark and key.quantity != "messages"
                if is_wanted and (found := re.fullmatch(pattern, key.name, re.ASCII)):
                    series = found.groupdict().get("series", "")
                    yield (
                        ", ".join(filter(None, [system, WORDS.get(series, series)])),
                        found,
                        result,
                    )

    def panel(
        self, kind: Kind, title: str, benchmark: str, pattern: str, across: str = ""
    ) -> Panel:
        """The pattern's groups `label` and `series` say where a result goes."""
        panel = Panel(kind, title, across=across)
        for series, found, result in self.matches(benchmark, pattern):
            label = found["label"] if kind == "lines" else WORDS.get(found["label"], found["label"])
            panel.add(series, label, result.median, result.unit)
        return panel


COUNT, SIZE, PAGE = r"[1-9]\d{0,8}", r"[1-9]\d{0,5}[kmg]", "4k|2m|1g"


def _headlines(rows: Mapping[Key, Result]) -> Iterator[Result]:
    for key, result in rows.items():
        is_headline = key.name == key.benchmark and result.unit in TICKS.values()
        if is_headline and result.median and key.name != "timer":
            yield result


def _operations(medians: _Medians) -> list[Panel]:
    panel = Panel("rows", "Median of each operation")
    for system, rows in (("Driftfish", medians.ours), ("Linux", medians.linux)):
        for result in _headlines(rows):
            if not result.placement:
                panel.add(system, result.name, result.median, result.unit)
    return [panel]


def _between_cores(medians: _Medians) -> list[Panel]:
    panel = Panel("rows", "Median, by where the other core is")
    for result in _headlines(medians.ours):
        if result.placement:
            panel.add(result.placement, result.name, result.median, result.unit)
    return [panel]


def _appel_li(medians: _Medians) -> list[Panel]:
    flushes = "(?P<series>library|direct)_(?P<label>full|selective|default)"
    panels = [
        medians.panel("bars", test, "appel_li", f"{test}_{flushes}", "TLB flush")
        for test in ("prot1", "protN")
    ]
    for panel in panels:  # Linux has only one route
        panel.series = {n.replace("Linux, library", "Linux"): v for n, v in panel.series.items()}
    return panels


def _tlb_flush(medians: _Medians) -> list[Panel]:
    sets = {int(found[1]) for _, found, _ in medians.matches("tlb_flush", rf"full/({COUNT})/\d+")}
    return [
        medians.panel(
            "lines",
            f"Then touching {pages:,} other pages",
            "tlb_flush",
            f"(?P<series>full|selective)/{pages}/(?P<label>{COUNT})",
            "pages protected",
        )
        for pages in sorted(sets)
    ]


def _map_scaling(medians: _Medians) -> list[Panel]:
    panels = []
    for step in ("map", "protect", "unmap"):
        panels.append(Panel("lines", step.title(), across="buffer, in bytes"))
        pattern = f"{step}_({SIZE})_on_(?P<series>{PAGE})"
        for series, found, result in medians.matches("map_scaling", pattern):
            pages = number_of(found[1]) / number_of(found["series"])
            panels[-1].add(series, found[1], result.median / pages, f"{result.unit} per page")
    return panels


def _random_access(medians: _Medians) -> list[Panel]:
    """The paper's figure is the second panel."""
    pattern = f"updates_(?P<label>{SIZE})_on_(?P<series>{PAGE})"
    times = medians.panel("lines", "Time", "random_access", pattern, "table, in bytes")
    rates = Panel("lines", "Rate, against 1 GiB pages", across=times.across)
    for series, found, result in medians.matches("random_access", pattern):
        largest = times.series.get(series.replace(WORDS[found["series"]], WORDS["1g"]), {})
        if isinstance(time := largest.get(found["label"]), int) and result.median:
            rates.add(series, found["label"], 100 * time / result.median, "percent")
    return [times, rates]


def _pagerank(medians: _Medians) -> list[Panel]:
    pattern = f"rank_(?P<label>single|distributed|replicated)_(?P<series>{PAGE})"
    panel = medians.panel("bars", "PageRank", "pagerank", pattern, "placement of the arrays")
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
    pattern = "lookup/(?P<series>walk|mmu)/(?P<label>warm|cold)"
    panel = medians.panel("bars", "An empty invocation", "lookup", pattern)
    alone = medians.panel("bars", panel.title, "invoke", "(?P<label>invoke)")
    return [panel if panel.series else alone]


def _null_rpc(medians: _Medians) -> list[Panel]:
    pattern = r"lookup/(?P<series>walk|mmu)/(?P<label>call_\w+)"
    return [medians.panel("bars", "Call and reply", "lookup", pattern)]


def _by_mdb_size(verb: str) -> Callable[[_Medians], list[Panel]]:
    pattern = rf"(?P<series>{verb}_\w+)/(?P<label>{COUNT})"
    across = "capabilities in the mapping database"
    return lambda medians: [medians.panel("lines", verb.title(), "by_mdb_size", pattern, across)]


def _delete_cnode(medians: _Medians) -> list[Panel]:
    pattern = f"delete_cnode/(?P<label>{COUNT})"
    return [medians.panel("lines", "Deleting a CNode", "delete_cnode", pattern, "occupied slots")]


def _breakdown(medians: _Medians) -> list[Panel]:
    pattern = r"(?P<label>\w+)/(?P<series>[\w, ]+)"
    return [medians.panel("stacked", "Phases, with tracing on", "breakdown", pattern)]


def _one_way(medians: _Medians) -> list[Panel]:
    panel = Panel("bars", "Half a round trip")
    for name, label in (("xcore_line", "cache line, {}"), ("call_reply", "call, one core")):
        for result in _headlines(medians.ours):
            if result.name == name:
                place = result.placement.replace("-", " ") or "two cores"
                panel.add("", label.format(place), result.median / 2, result.unit)
    return [panel]


def _heap(medians: _Medians) -> list[Panel]:
    loads = r"heap_loads/(?P<label>threadtest|shbench)/(?P<series>\w+)"
    footprints = r"heap_loads/footprint_(?P<label>\w+)/(?P<series>\w+)"
    return [
        medians.panel("bars", "Allocating and freeing a block", "heap_loads", loads),
        medians.panel(
            "bars", "Footprint, against the peak of live bytes", "heap_loads", footprints
        ),
    ]


def _heap_scaling(quantity: str, title: str, across: str) -> Callable[[_Medians], list[Panel]]:
    pattern = rf"(?P<series>\w+)/(?P<label>{COUNT})"
    return lambda medians: [
        medians.panel(
            "lines", f"{load}: {title}", "heap_scaling", f"{quantity}/{load}/{pattern}", across
        )
        for load in ("threadtest", "shbench")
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
    for _, found, result in medians.matches("file_workloads", rf"(\w+)_x({COUNT})_fs({COUNT})"):
        for panel in [one, many] if found[2] == "1" else [one if found[3] == "1" else many]:
            panel.add(found[1], found[2], result.median, f"{result.unit} per instance")
    return [one, many]


SEMPEROS_BAND = (70, 78, "SemperOS at 512, by another method")
APPLICATIONS = ("tar", "untar", "find", "sqlite", "postmark")


def _scaling(wanted_pass: str) -> Callable[[_Medians], list[Panel]]:
    def build(medians: _Medians) -> list[Panel]:
        sides = {"Driftfish": medians.ours, "Linux": medians.linux}
        curves = {system: efficiency.curves(rows.values()) for system, rows in sides.items()}
        present = (name for side in curves.values() for name, _ in side)
        rows = dict.fromkeys([*catalogue.loads(catalogue.load()), *present])
        loads = {name: efficiency.load_of(name) for name in rows}
        panels = []
        for kind, band in (("services", None), ("applications", SEMPEROS_BAND)):
            for system, side in curves.items():
                title = f"{system}: parallel efficiency of {kind}"
                panel = Panel("lines", title, across="cores at work", band=band)
                panel.order = list(loads.values())
                for name, load in loads.items():
                    curve = side.get((name, wanted_pass))
                    if curve and (load in APPLICATIONS) == bool(band):
                        for cores, percent in curve.percent.items():
                            panel.add(load, str(cores), percent, "percent")
                panels.append(panel)
        return panels

    return build


EFFICIENCY = (
    "One worker's time on the idle machine, over the time until the last of all has finished. "
    "The load revoke is measured against four workers."
)
HIDDEN = "Under -icount a miss in the TLB or a cache costs nothing, so it shows no difference."
SUMMED = (
    "Under -icount the instructions of all cores are added up, so it shows work and no speed-up."
)
ROUTES = "A line is a level of trust, on one core (local) or between cores (xcore)."

# Name, title, the benchmarks that it needs, caption, panels.
FIGURES: list[tuple[str, str, str, str, Callable[[_Medians], list[Panel]]]] = [
    ("operations", "Single operations", "", "Linux runs its nearest equivalent.", _operations),
    ("between_cores", "Operations between cores", "", HIDDEN, _between_cores),
    ("appel_li", "Appel and Li's primitives", "appel_li", "", _appel_li),
    ("tlb_flush", "Full and selective TLB flushes", "tlb_flush", HIDDEN, _tlb_flush),
    ("map_scaling", "Map, protect and unmap", "map_scaling", "", _map_scaling),
    ("random_access", "RandomAccess by page size", "random_access", HIDDEN, _random_access),
    ("pagerank", "PageRank by page size and placement", "pagerank", SUMMED, _pagerank),
    ("gcbench", "GCBench by write barrier", "gcbench", "", _gcbench),
    ("colouring", "Cache colouring", "colouring", HIDDEN, _colouring),
    ("invocation", "Invoking a capability", "invoke lookup", HIDDEN, _invocation),
    ("delete", "Deleting a capability", "by_mdb_size", "", _by_mdb_size("delete")),
    ("delete_cnode", "Deleting a CNode", "delete_cnode", "", _delete_cnode),
    ("revoke", "Revoking a capability", "by_mdb_size", "", _by_mdb_size("revoke")),
    ("retype", "Retyping a capability", "by_mdb_size", "", _by_mdb_size("retype")),
    ("breakdown", "Where a capability operation goes", "breakdown", "", _breakdown),
    ("null_rpc", "Null RPC by way of lookup", "lookup", HIDDEN, _null_rpc),
    ("one_way", "Messages by placement", "xcore_line call_reply", HIDDEN, _one_way),
    ("heap", "The heap", "heap_loads", "", _heap),
    (
        *("heap_scaling", "The heap's time over cores", "heap_scaling", SUMMED),
        _heap_scaling("time", "time for all of the work", "cores"),
    ),
    (
        *("heap_footprint", "The footprint of shared and separate heaps", "heap_scaling", ""),
        _heap_scaling("footprint", "footprint, against the live bytes", "threads"),
    ),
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
    ("scaling", "Parallel efficiency, cold", "scaling", EFFICIENCY, _scaling(efficiency.COLD)),
    ("scaling_warm", "Parallel efficiency, warm", "scaling", EFFICIENCY, _scaling(efficiency.WARM)),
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
