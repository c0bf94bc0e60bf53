"""Fetches a tarball that sources.toml lists: fetch_source.py NAME DESTINATION."""

import hashlib
import sys
import tomllib
import urllib.request
from collections.abc import Mapping
from pathlib import Path

DOWNLOAD_TIMEOUT_SECONDS = 60


def fetch(source: Mapping[str, str]) -> bytes:
    """Return the tarball once its checksum is right, or raise OSError."""
    packaged = Path(source["debian_file"])
    if packaged.is_file():
        data = packaged.read_bytes()
        if hashlib.sha256(data).hexdigest() == source["debian_sha256"]:
            return data
        print(f"  {packaged} has another checksum than the manifest's", flush=True)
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
    try:
        Path(destination).write_bytes(fetch(source))
    except OSError as error:
        sys.exit(
            f"error: cannot fetch {name} {source['version']}: {error}\n"
            f"On Debian 12, the package {source['debian_package']} has it."
        )


if __name__ == "__main__":
    main()
