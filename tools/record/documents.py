"""Fills the marked places of the documents from the record. figures.toml there explains how."""

import re
import tomllib
from pathlib import Path

from driftfish.bench import catalogue, files
from driftfish.bench.results import LINUX, OURS, Key, Result
from driftfish.bench.table import target_of

MAIN = "counts"
DOCUMENTS = ("README.md", "docs/benchmarks.md")
PLACE = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- end of figures -->\n)", re.DOTALL)
FIGURE = re.compile(r"\{([^{}]+)\}")
USUAL_PLACEMENTS = ("", "same-socket")
REFERENCES = {"barrelfish": "Barrelfish", "sel4": "seL4"}


def record_path(root: Path, part: str) -> Path:
    return root / "usr/bench/record" / f"{part}.json"


class _Figures:
    def __init__(self, root: Path) -> None:
        self.unknown: list[str] = []
        self._catalogue = catalogue.load()
        self._data = tomllib.loads(record_path(root, MAIN).with_name("figures.toml").read_text())
        self._main = files.load(record_path(root, MAIN))
        self._sources = {"": self._main.of(OURS), LINUX: self._main.of(LINUX)}
        for path in record_path(root, MAIN).parent.glob("cores-*.json"):
            self._sources[path.stem] = files.load(path).of(OURS)

    def block(self, name: str) -> str:
        if name not in self._data["blocks"]:
            self.unknown.append(f"the block '{name}'")
        return FIGURE.sub(lambda found: self._expand(found[1]), self._data["blocks"].get(name, ""))

    def _find(self, source: str, path: str, quantity: str | None = None) -> Result | None:
        path, _, placement = path.partition("@")
        benchmark, _, name = path.partition(":")
        found = [
            result
            for key, result in self._sources.get(source, {}).items()
            if key[:2] == (benchmark, name or benchmark)
            and key.placement in ((placement,) if placement else USUAL_PLACEMENTS)
            and (key.quantity == quantity or quantity is None)
        ]
        return found[0] if found else None

    def _target(self, result: Result) -> int | None:
        return target_of(result, self._catalogue, self._sources[LINUX].get(result.key))

    def _misses(self, result: Result) -> bool:
        target = self._target(result)
        return target is not None and result.median > target

    def _shown(self, result: Result) -> str:
        text = f"{result.median:,}{'%' if result.unit == 'percent' else ''}"
        return f"**{text}**" if self._misses(result) else text

    def _expand(self, words: str) -> str:
        result = None
        match words.split():
            case ["table", *names]:
                return self._table(names)
            case ["cells", path, *choices]:
                return " | ".join(self._expand(path.replace("%", each)) for each in choices)
            case ["misses"]:
                return self._summary()
            case ["linux-version"]:
                linux = (run for run in self._main.runs if run.fact("system") == LINUX)
                return next((run.fact("commit").split()[0] for run in linux), "?")
            case ["target", name] if result := self._find("", name):
                return f"{self._target(result) or 0:,}"
            case [system, name] if system in REFERENCES:
                return self._reference(system, name)
            case ["linux", path] if result := self._find(LINUX, path):
                return f"{result.median:,}"
            case ["messages", path]:
                result = self._find("", path, "messages")
            case [source, path]:
                result = self._find(source, path)
            case [path]:
                result = self._find("", path)
        if result is None:
            self.unknown.append(f"{{{words}}}")
        return self._shown(result) if result else "?"

    def _reference(self, system: str, name: str) -> str:
        count = self._data[system].get(name, "")
        return " / ".join(f"{n:,}" for n in count) if isinstance(count, list) else f"{count or 0:,}"

    def _table(self, names: list[str]) -> str:
        """A column that would be empty is left out."""
        rows = []
        for name in names:
            ours, linux = self._find("", name), self._find(LINUX, name)
            row = {"Row": f"`{name}`", "What is counted": self._catalogue[name].what}
            row["Median"] = self._expand(name)
            if ours and ours.samples > 1:
                row |= {"Mean": f"{ours.mean:,}", "p99": f"{ours.p99:,}"}
            if ours and self._target(ours) is not None:
                row["Target"] = self._expand(f"target {name}")
            if linux:
                row["Linux"] = f"{linux.median:,}"
            for system, heading in REFERENCES.items():
                row |= (
                    {heading: self._reference(system, name)} if name in self._data[system] else {}
                )
            rows.append(row)
        figures = ("Median", "Mean", "p99", "Target", "Linux", *REFERENCES.values())
        columns = ["Row", "What is counted", *(c for c in figures if any(c in r for r in rows))]
        lines = [f"| {' | '.join(columns)} |", "|---|---|" + "--:|" * (len(columns) - 2)]
        lines += [f"| {' | '.join(row.get(column, '') for column in columns)} |" for row in rows]
        return "\n".join(lines)

    def _summary(self) -> str:
        missed: dict[str, bool] = {}
        for source in self._sources.keys() - {LINUX}:
            results: dict[Key, Result] = self._sources[source]
            for result in (each for each in results.values() if self._target(each) is not None):
                missed[result.name] = missed.get(result.name, False) or self._misses(result)
        names = [f"`{name}`" for name in self._catalogue if missed.get(name)]
        sentence = f"{len(missed) - len(names)} of {len(missed)} targets are met."
        return f"{sentence} These are missed: {', '.join(names)}." if names else sentence


def rendered(root: Path) -> tuple[dict[Path, str], list[str]]:
    """What each document should hold, and the figures that the record lacks."""
    figures = _Figures(root)
    texts = {
        path: PLACE.sub(
            lambda found: found[1] + figures.block(found[2]) + found[3], path.read_text()
        )
        for path in (root / name for name in DOCUMENTS)
    }
    return texts, figures.unknown
