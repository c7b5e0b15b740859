"""A full disk, Ctrl-C and `kill` leave earlier files whole, and no draft."""

import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import geovane as gv
from geovane.cli.messages import speaking_plainly
from tests.cli.running import run
from tests.samples import smooth_field, town

resource = pytest.importorskip("resource")

HOMES = town(200)
OUTPUTS = ["out.csv", "out.csv.gz", "out.parquet", "out.gpkg", "out.npz", "out.gvn"]
COMMANDS = [
    *(f"apply a.gvn homes.csv -o {output}" for output in OUTPUTS[:5]),
    "encode homes.csv -o out.csv -f coordinates -f density --save out.gvn",
]


@pytest.fixture(autouse=True)
def earlier_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    HOMES.assign(price=smooth_field(HOMES)).to_csv("homes.csv", index=False)
    gv.save(gv.CoordinateEncoder().fit(HOMES), "a.gvn")
    for name in OUTPUTS:
        Path(name).write_text("earlier")
    names = sorted(os.listdir())
    yield
    assert sorted(os.listdir()) == names
    assert {Path(name).read_bytes() for name in OUTPUTS} == {b"earlier"}


@contextmanager
def full_disk():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_full_disk(command):
    with full_disk():
        said = run(command, status=1)
    assert "Error: " in said and "TRACEBACK" not in said


def test_save_on_a_full_disk():
    with full_disk(), pytest.raises(OSError):
        gv.save(gv.DensityEncoder().fit(HOMES), "out.gvn")


@pytest.mark.parametrize("command", COMMANDS[-2:])
@pytest.mark.parametrize("fault", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, None])
def test_a_fault_at_the_last_moment(command, fault, monkeypatch):
    """Some file systems report a full disk only when the last of the command's files is flushed."""

    def flush(descriptor):
        if os.fstat(descriptor).st_ino in {
            path.stat().st_ino for path in Path().glob(".geovane-*/out.[cn]*")
        }:
            if fault is None:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            signal.raise_signal(fault)

    if fault and signal.getsignal(fault) == signal.SIG_IGN:
        pytest.skip("the tests run with this signal ignored")
    monkeypatch.setattr(os, "fsync", flush)
    run(command, status=128 + fault if fault else 1)


def test_a_signal_that_arrives_in_a_finalizer_still_stops_the_command():
    class Interrupted:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    with pytest.raises(SystemExit) as stop, speaking_plainly():
        Interrupted()
        for _ in range(500):
            time.sleep(0.01)
    assert stop.value.code == 128 + signal.SIGTERM


def test_a_kill_in_mid_write():
    Path("homes.csv").write_text("lat,lon\n" + "60,10\n" * 5_000_000)
    with subprocess.Popen([sys.executable, "-m", "geovane", *COMMANDS[0].split()]) as job:
        while job.poll() is None and not list(Path().glob(".geovane-*/out.csv")):
            time.sleep(0.01)
        job.terminate()
    assert job.returncode == 128 + signal.SIGTERM
