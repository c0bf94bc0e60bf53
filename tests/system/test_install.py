"""Installs from a fresh clone and from its tarball, and uses both copies once the clone is gone."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SLOW_TO_MAKE = ("newlib", "venv", "requirements", "COPYING.NEWLIB", "lwip")


def clone_of_this_tree(folder):
    """The working tree, committed or not, by way of a git URL."""
    origin, clone = folder / "origin.git", folder / "clone"
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    in_origin = [f"--git-dir={origin}", f"--work-tree={ROOT}", *author]
    for words in (
        ["init", "--bare", origin],
        [*in_origin, "add", "--all"],
        [*in_origin, "commit", "--message=test"],
        ["clone", origin.as_uri(), clone],
    ):
        subprocess.run(["git", *words], cwd=ROOT, env=environment, check=True, capture_output=True)
    return clone


def share_dependencies(clone):
    """All but the ported programs, which would be compiled again."""
    (clone / "build/deps").mkdir(parents=True)
    for path in (ROOT / "build/deps").iterdir():
        if path.name.startswith(SLOW_TO_MAKE):
            (clone / "build/deps" / path.name).symlink_to(path.resolve())


def test_installed_copies_work_without_the_checkout(driftfish, tmp_path):
    clone, prefix = clone_of_this_tree(tmp_path), tmp_path / "my prefix, v1"
    share_dependencies(clone)
    environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    make = ["make", "-C", clone, "install", "dist", f"PREFIX={prefix}"]
    subprocess.run(make, env=environment, check=True)
    (tarball,) = clone.glob("build/driftfish-*-x86_64.tar.gz")
    subprocess.run(["tar", "-xzf", tarball], cwd=tmp_path, check=True)
    (unpacked,) = tmp_path.glob("driftfish-*")
    shutil.rmtree(clone)

    # A Python that has no packages at all, so that the copies must use their own Lark.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    driftfish.environment["DRIFTFISH_PYTHON"] = str(tmp_path / "bare/bin/python")
    for name, copy in (("installed", prefix), ("unpacked", unpacked.rename(tmp_path / "mov\xe9d"))):
        assert all(path.resolve().is_relative_to(copy) for path in copy.rglob("*"))
        assert (copy / "lib/driftfish/build/deps/COPYING.NEWLIB").stat().st_size > 0
        driftfish.path = copy / "bin/driftfish"
        assert driftfish.command("new", name).status == 0
        outcome = driftfish.run(tmp_path / name, cores=2)
        assert (outcome.status, outcome.lines[-1]) == (0, "client on core 0: added 3, total 6")
    for plan in tmp_path.glob("cache/driftfish/*/build.ninja"):
        assert str(ROOT / "build") not in plan.read_text()

    driftfish.path = prefix / "bin/driftfish"
    with_socket = (
        "#include <sys/socket.h>\nint main(void) { return socket(AF_INET, SOCK_STREAM, 0); }"
    )
    assert driftfish.run_source(with_socket).status == 3
    assert driftfish.command("image", tmp_path / "installed").status == 0
    assert (tmp_path / "driftfish.efi").read_bytes()[:2] == b"MZ"
    assert (tmp_path / "driftfish.iso").read_bytes()[0x8001:0x8006] == b"CD001"
    listing = ["--gdb", "--gdb-arg=-batch", "--gdb-arg=-ex", "--gdb-arg=list cap_retype"]
    assert "errval_t cap_retype(" in driftfish.run("examples/hello", options=listing).stdout
    for copy in (prefix, tmp_path / "mov\xe9d"):
        shutil.rmtree(copy)


def test_installing_replaces_nothing_but_an_installed_copy(tmp_path):
    (tmp_path / "lib/driftfish").mkdir(parents=True)
    (tmp_path / "lib/driftfish/work.c").touch()
    command = ["tools/setup/install-copy", tmp_path]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == 1
    assert "is not an installed Driftfish" in ended.stderr
    assert (tmp_path / "lib/driftfish/work.c").exists()
