"""Builds the simulator with each mutant of mutants.toml, and shows that it objects.

With a word as argument, takes only the mutants whose names contain it, and prints their traces.
With --few, takes only those that are marked `few`.
"""

import shlex
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SIMULATOR = "build/host/sim-fast"
RANDOM = ["random", "--operations", "5000000"]
TLB = ["tlb", "--operations", "2000000"]
SHOOTDOWN = ["shootdown", "--operations", "30000000"]


@dataclass(frozen=True)
class Mutant:
    name: str
    case: str | None
    edits: list[dict[str, str]]
    run: str | None
    is_among_few: bool

    def runs(self) -> list[list[str]]:
        """The simulator's arguments for each run that must catch it."""
        if self.run:
            runs = {"tlb": TLB, "shootdown": SHOOTDOWN, "explore": ["explore", self.case or ""]}
            return [runs[self.run]]
        return [RANDOM, *([["explore", self.case]] if self.case else [])]

    def sources(self) -> dict[str, str]:
        """The new text of each file that it changes."""
        texts: dict[str, str] = {}
        for edit in self.edits:
            file = edit["file"]
            text = texts.get(file) or (ROOT / file).read_text()
            if (count := text.count(edit["old"])) != 1:
                raise ValueError(f"{self.name}: {file} has {count} times {edit['old']!r}")
            texts[file] = text.replace(edit["old"], edit["new"])
        return texts

    def build(self, folder: Path) -> Path:
        """Compile copies of the changed files, and link them with the other objects."""
        listing = ["ninja", "-f", "build/build.ninja", "-t", "commands", SIMULATOR]
        lines = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
        *steps, link = map(shlex.split, lines)
        for file, text in self.sources().items():
            step = next(step for step in steps if file in step)
            flags = [word for word in step if word.startswith(("-I", "-D", "-O", "-std"))]
            copy = folder / file.replace("/", "-")
            copy.write_text(text)
            own_folder = f"-I{Path(file).parent}"
            command = [step[0], *flags, own_folder, "-c", str(copy), "-o", f"{copy}.o"]
            subprocess.run(command, cwd=ROOT, check=True)
            link[link.index(step[step.index("-o") + 1])] = f"{copy}.o"
        link[link.index("-o") + 1] = str(folder / "sim")
        subprocess.run(link, cwd=ROOT, check=True)
        return folder / "sim"


def load() -> list[Mutant]:
    entries = tomllib.loads(Path(__file__).with_name("mutants.toml").read_text())["mutant"]
    return [
        Mutant(e["name"], e.get("case"), e["edit"], e.get("run"), e.get("few", False))
        for e in entries
    ]


def is_caught(program: Path, arguments: list[str], *, brief: bool) -> bool:
    command = [str(program), *arguments, *(["--brief"] if brief else [])]
    ended = subprocess.run(command, capture_output=True, text=True)
    lines = ended.stdout.splitlines()
    violations = [line for line in lines if line.startswith("violation: ")]
    if ended.returncode != 1 or not violations:
        print(f"  NOT CAUGHT by {shlex.join(arguments)}")
        return False
    replay = next(line for line in lines if line.startswith("Repeat")).split(f"{program} ")[1]
    print(f"  {replay}: {violations[0]}" if brief else ended.stdout, flush=True)
    return True


def main() -> int:
    few = sys.argv[1:] == ["--few"]
    word = "" if few else " ".join(sys.argv[1:])
    mutants = [m for m in load() if (m.is_among_few if few else word in m.name)]
    caught = 0
    for mutant in mutants:
        print(mutant.name, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            program = mutant.build(Path(folder))
            verdicts = [is_caught(program, run, brief=not word) for run in mutant.runs()]
        caught += all(verdicts)
    print(f"mutants: {caught} caught, {len(mutants) - caught} missed")
    return 0 if mutants and caught == len(mutants) else 1


if __name__ == "__main__":
    sys.exit(main())
