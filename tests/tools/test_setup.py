"""Preparing the host, with stand-ins for its package manager and for upstream."""

import hashlib

import pytest

from setup.fetch_source import fetch

INSTALL = "tools/setup/install-packages"
HOST = {"uname": "echo Linux x86_64"} | dict.fromkeys(["make", "gcc", "ar", "xz", "python3"], "")
APT = {"apt-get": 'echo "apt-get $*"', "env": 'shift; echo "$*"'}


def test_nothing_is_said_when_nothing_is_missing(run_script):
    ended = run_script(INSTALL, ["build"], HOST | {"ninja": ""})
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "", "")


def test_another_distribution_gets_the_names(run_script):
    ended = run_script(INSTALL, ["build", "run"], HOST)
    assert ended.returncode == 1
    assert ended.stderr.endswith(": ninja-build qemu-system-x86\n")


def test_root_installs_what_is_missing(run_script):
    ended = run_script(INSTALL, ["run"], HOST | APT | {"id": "echo 0"})
    assert ended.returncode == 0
    assert ended.stdout.startswith("Installing with apt-get: qemu-system-x86\n")
    assert ended.stdout.endswith("install -y --no-install-recommends qemu-system-x86\n")


def test_others_install_through_sudo(run_script):
    ended = run_script(INSTALL, ["run"], HOST | APT | {"id": "echo 7", "sudo": 'echo "sudo $*"'})
    assert ended.returncode == 0
    assert all(line.startswith("sudo ") for line in ended.stdout.splitlines()[1:])
    assert ended.stdout.endswith(" qemu-system-x86\n")


def test_without_sudo_they_get_the_names(run_script):
    ended = run_script(INSTALL, ["run"], HOST | APT | {"id": "echo 7"})
    assert (ended.returncode, ended.stdout) == (1, "")
    assert "no sudo" in ended.stderr


@pytest.fixture
def source(tmp_path, write):
    return {
        "debian_file": str(tmp_path / "packaged"),
        "debian_sha256": hashlib.sha256(b"debian").hexdigest(),
        "upstream_url": write("upstream", "upstream").as_uri(),
        "upstream_sha256": hashlib.sha256(b"upstream").hexdigest(),
    }


def test_debians_copy_is_preferred_while_its_checksum_is_right(source, write):
    assert fetch(source) == b"upstream"
    write("packaged", "debian")
    assert fetch(source) == b"debian"
    write("packaged", "changed")
    assert fetch(source) == b"upstream"


def test_a_changed_download_is_refused(source, write):
    write("upstream", "changed")
    with pytest.raises(OSError, match="checksum"):
        fetch(source)


def test_a_source_package_comes_from_the_hosts_own_mirror(source, write, tmp_path, monkeypatch):
    apt_get = write(
        "bin/apt-get",
        """#!/bin/sh
case "$*" in
*indextargets*) echo "stable file:/debian/"; echo "stable file:/vendor/" ;;
*"source --download-only thing") read -r entry <parts/source.list
    [ "$entry" = "deb-src file:/debian/ stable main" ] && printf debian >thing.tar ;;
esac
""",
    )
    apt_get.chmod(0o755)
    monkeypatch.setenv("PATH", str(apt_get.parent))
    source |= {"debian_package": "thing", "debian_file": "thing.tar"}
    assert fetch(source | {"debian_suite": "stable"}) == b"debian"
    assert fetch(source | {"debian_suite": "other"}) == b"upstream"
    monkeypatch.setenv("PATH", str(tmp_path))
    assert fetch(source | {"debian_suite": "stable"}) == b"upstream"
