"""Fetches a tarball that sources.toml lists: fetch_source.py NAME DESTINATION."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import tomllib
import urllib.request
from collections.abc import Mapping
from pathlib import Path

DOWNLOAD_TIMEOUT_SECONDS = 60
APT_TIMEOUT_SECONDS = 600


def _apt_get(folder: Path, *words: str) -> str:
    """Run apt-get and return its output. What it fails to fetch is simply not there afterwards."""
    command = ["apt-get", "-q", *words]
    try:
        return subprocess.run(
            command, cwd=folder, capture_output=True, text=True, timeout=APT_TIMEOUT_SECONDS
        ).stdout
    except subprocess.TimeoutExpired:
        return ""


def _download_source_package(source: Mapping[str, str], folder: Path) -> None:
    """Use lists of our own, so that neither root nor a deb-src entry is needed."""
    suite = source["debian_suite"]
    listing = ["indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]
    entries = [line.split() for line in _apt_get(folder, *listing).splitlines()]
    mirrors = {entry[1] for entry in entries if entry[:1] == [suite] and "debian" in entry[-1]}
    if not mirrors:
        return
    print(f"  downloading Debian's source package {source['debian_package']}", flush=True)
    for name in ("parts", "lists/partial", "cache/archives/partial"):
        (folder / name).mkdir(parents=True)
    lines = [f"deb-src {mirror} {suite} main\n" for mirror in sorted(mirrors)]
    (folder / "parts/source.list").write_text("".join(lines))
    private = [
        "-oDir::Etc::SourceList=/dev/null",
        f"-oDir::Etc::SourceParts={folder / 'parts'}",
        f"-oDir::State::Lists={folder / 'lists'}",
        f"-oDir::Cache={folder / 'cache'}",
    ]
    _apt_get(folder, *private, "update")
    _apt_get(folder, *private, "source", "--download-only", source["debian_package"])


def _debians_copy(source: Mapping[str, str]) -> bytes | None:
    with tempfile.TemporaryDirectory(prefix="driftfish-source.") as folder:
        if "debian_suite" in source and shutil.which("apt-get"):
            _download_source_package(source, Path(folder))
        packaged = Path(folder, source["debian_file"])  # an absolute name stands alone
        return packaged.read_bytes() if packaged.is_file() else None


def fetch(source: Mapping[str, str]) -> bytes:
    """Return the tarball once its checksum is right, or raise OSError."""
    if (data := _debians_copy(source)) is not None:
        if hashlib.sha256(data).hexdigest() == source["debian_sha256"]:
            return data
        print(f"  {source['debian_file']} has another checksum than the manifest's", flush=True)
    url = source["upstream_url"]
    print(f"  downloading {url}", flush=True)
    with urllib.request.urlopen(url, timeout=DOWNLOAD_TIMEOUT_SECONDS) as response:
        data = bytes(response.read())
    if hashlib.sha256(data).hexdigest() != source["upstream_sha256"]:
        raise OSError(f"{url} has another checksum than the manifest's")
    return data


def main() -> None:
    name, destination = sys.argv[1:]
    source = tomllib.loads(Path(__file__).with_name("sources.toml").read_text())[name]
    kind = "source package" if "debian_suite" in source else "package"
    try:
        Path(destination).write_bytes(fetch(source))
    except OSError as error:
        sys.exit(
            f"error: cannot fetch {name} {source['version']}: {error}\n"
            f"On Debian 12, the {kind} {source['debian_package']} has it."
        )


if __name__ == "__main__":
    main()
