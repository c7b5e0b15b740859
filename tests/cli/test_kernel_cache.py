import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from geovane._kernels import ahead, jit
from tests.cli.running import run


def total(values):
    result = 0.0
    for value in values:
        result += value
    return result


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    return tmp_path / "kernels"


def compiles(values=(1.0, 2.0)):
    """Whether a new process would have to compile the kernel, which must give the right sum either way."""
    fresh = jit.kernel()(total)
    assert fresh(np.array(values)) == sum(values)
    return not fresh.stats.cache_hits


def test_each_signature_is_compiled_once():
    assert [compiles(), compiles((1, 2)), compiles(), compiles((3, 4))] == [True, True, False, False]


def test_a_helper_compiles_what_the_command_will_ask_for(tmp_path, monkeypatch):
    lines = ["gone kernel (int64,)", f"keys total {(numba.typeof(np.ones(2)),)!r}"]
    (listed := tmp_path / "first_use.txt").write_text("\n".join(lines))
    monkeypatch.setattr(ahead, "FIRST_USE", listed)
    monkeypatch.setattr(jit.KernelCache, "failure", None)
    monkeypatch.setattr("geovane._kernels.keys.total", jit.kernel()(total), raising=False)
    ahead.compile_share(0, 1)
    assert not compiles()


def test_a_damaged_file_is_compiled_again_and_replaced(folder):
    compiles()
    (path,) = folder.iterdir()
    whole = path.read_bytes()
    middle = len(whole) // 2  # Pickle takes any bytes inside the machine code, which would then be run.
    for damaged in (b"", whole[:middle], whole[:middle] + bytes(64) + whole[middle + 64 :]):
        path.write_bytes(damaged)
        assert [compiles(), compiles()] == [True, False]


def test_a_folder_that_cannot_be_made(folder):
    folder.write_text("a file")
    assert [compiles(), compiles()] == [True, True]


def test_a_full_disk_leaves_nothing(folder):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
    try:
        assert compiles()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert list(folder.iterdir()) == []


def test_a_family_is_used_only_by_processors_with_its_instructions(monkeypatch):
    monkeypatch.setattr(jit, "FAMILIES", {"future": ["no-such-instruction"], "generic": []})
    codegen = numba.core.registry.cpu_target.target_context.codegen()
    assert [name for _, name, _ in jit._processors(codegen)][1:] == ["generic"]


def test_only_the_first_run_compiles_and_compile_serves_other_processors(folder, tmp_path, monkeypatch):
    def says_it_compiles():
        command = [sys.executable, "-m", "geovane", "encode", "two.csv", "-o", "out.csv", "-f", "cell"]
        return b"Compiling kernels" in subprocess.run(command, capture_output=True, check=True).stderr

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jit, "FAMILIES", {"generic": []})
    Path("two.csv").write_text("lat,lon\n60,10\n61,10\n")
    assert says_it_compiles()
    for_this_processor, expected = list(folder.iterdir()), Path("out.csv").read_text()
    run("compile --only-cached")
    for path in for_this_processor:
        path.unlink()
    assert not says_it_compiles() and Path("out.csv").read_text() == expected
