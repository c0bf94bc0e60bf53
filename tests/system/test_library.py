"""The library OS. Its programs check themselves and stop at the first failure."""

import re

import pytest


def passes(driftfish, program, *arguments, **choices):
    outcome = driftfish.run(f"library_{program}", *arguments, **choices)
    assert outcome.status == 0
    assert "all passed" in outcome.lines
    return outcome


@pytest.mark.parametrize("cores", [1, 8])
def test_capabilities(driftfish, cores):
    passes(driftfish, "capabilities", cores=cores)


@pytest.mark.parametrize("options", [[], ["--icount"]], ids=["real_time", "counted"])
def test_threads(driftfish, options):
    passes(driftfish, "threads", options=options)


def test_events_and_statistics(driftfish):
    outcome = passes(driftfish, "events", cores=2)
    assert "row 6,3.000000,8,4.000000" in outcome.lines
    assert "column: 2 runs, median 8 ticks (4.000 us), mean 6, deviation 2" in outcome.stdout


def test_mapping(driftfish):
    passes(driftfish, "mapping", options=["--memory", "4G"])


def test_refills_before_there_is_a_memory_server(driftfish):
    assert driftfish.run("library_early").status == 0


def test_memory_objects(driftfish):
    passes(driftfish, "objects")


def test_fault_handlers(driftfish):
    passes(driftfish, "faults", options=["--icount"])


def test_heap(driftfish):
    outcome = passes(driftfish, "heap", cores=2, options=["--memory", "2G"])
    assert outcome.stdout.count("ignoring free() of memory outside the heap") == 1


@pytest.mark.parametrize("cores", [1, 2])
def test_running_out_of_memory(driftfish, cores):
    passes(driftfish, "exhaustion", cores=cores, options=["--memory", "64M"])


def test_the_c_library(driftfish):
    outcome = passes(driftfish, "newlib", "two words")
    for worker in range(4):
        printed = [line for line in outcome.lines if line.startswith(f"worker {worker} ")]
        assert printed == [f"worker {worker} line {line} of 100.0" for line in range(100)]
    assert {"library_newlib.0.0: 1 debugging", "stops at the NUL", "raw"} <= set(outcome.lines)
    assert "not this" not in outcome.stdout
    assert re.search(
        r"newlib\.c:\d+: copying it\n +LIB_ERR_CAP_COPY: .*\n +SYS_ERR_CAP_NOT_FOUND: ",
        outcome.stdout,
    )
    assert "Dispatcher cap" in outcome.stdout
    assert re.search(r"000000e80000-\w+ r-x", outcome.stdout)
    assert outcome.lines[-1] == "destructed, without a newline"


@pytest.mark.parametrize(
    ("ending", "status", "text"),
    [
        ("return", 7, "no newline"),
        ("thread_exit", 0, "main ended with 5"),
        ("panic", 134, "giving up\n  LIB_ERR_MALLOC_FAIL"),
        ("assert", 134, "endings.c"),
    ],
)
def test_exits(driftfish, ending, status, text):
    outcome = driftfish.run("library_endings", ending)
    assert outcome.status == status
    assert text in outcome.stdout


@pytest.mark.parametrize(
    ("ending", "text"),
    [
        ("fault", "0x40000000000"),
        ("fault_in_handler", "0x40000000000"),
        ("overflow_main", "stack overflow"),
        ("overflow_thread", "stack overflow"),
    ],
)
def test_faults_are_reported(driftfish, ending, text):
    outcome = driftfish.run("library_endings", ending)
    assert outcome.status not in (0, 124, 125)
    assert text in outcome.stdout


@pytest.mark.parametrize(
    ("nodes", "processor", "cache"),
    [
        (1, "max", "512 KiB, 8 colours"),
        (2, "max,vendor=GenuineIntel", "4096 KiB, 64 colours"),
        (4, "EPYC", "512 KiB, 16 colours"),
    ],
)
def test_placement(driftfish, nodes, processor, cache):
    options = ["--qemu-arg=-cpu", f"--qemu-arg={processor}"]
    options += ["--numa", nodes] if nodes > 1 else []
    outcome = passes(driftfish, "placement", nodes, cores=4, options=options)
    assert f"level 2: {cache}" in outcome.lines


@pytest.mark.parametrize(("cores", "options"), [(2, []), (3, ["--icount"]), (8, [])])
def test_spanning(driftfish, cores, options):
    outcome = passes(driftfish, "spanning", cores=cores, options=options)
    assert {f"hello from core {core}" for core in range(cores)} <= set(outcome.lines)


@pytest.mark.parametrize(
    ("cores", "large_mib", "options"),
    [(3, 300, ["--memory", "512M", "--icount"]), (4, 5000, ["--memory", "16G", "--numa", "2"])],
)
def test_homes_move(driftfish, cores, large_mib, options):
    passes(driftfish, "homes", large_mib, cores=cores, options=options)


@pytest.mark.parametrize("program", ["spanning_caps", "spanning_memory"])
@pytest.mark.parametrize(("cores", "options"), [(3, ["--icount"]), (4, [])])
def test_all_cores_share_everything(driftfish, program, cores, options):
    passes(driftfish, program, cores=cores, options=["--memory", "96M", *options])


@pytest.mark.parametrize(
    ("ending", "status", "text"),
    [
        ("exit", 6, "no newline"),
        ("fault", 139, "on core 1 stopped: page fault, write to unmapped address 0x40000000000"),
        ("last_thread", 0, "the last thread ends"),
    ],
)
def test_any_core_ends_a_spanned_domain(driftfish, ending, status, text):
    outcome = driftfish.run("library_spanning", ending, cores=2)
    assert outcome.status == status
    assert text in outcome.stdout
