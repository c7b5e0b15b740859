"""Whole runs of `geovane encode` on Ames: the first ever, and later ones.

python -m benchmarks.bench_start [record]

`record` writes `_kernels/first_use.txt` again. Do that when the default features' kernels change.
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import in_new_process

AMES = str(Path(__file__).parents[1] / "examples" / "ames.csv")


def record(command):
    from numba.core import event

    from geovane._kernels.ahead import FIRST_USE
    from geovane.cli import app

    with event.install_recorder("numba:compile") as recorder:
        app(command, standalone_mode=False)
    lines, depth = [], 0
    for _, step in recorder.buffer:
        depth += 1 if step.is_start else -1
        if not depth:  # A kernel that Python called, not another kernel.
            function, signature = step.data["dispatcher"].py_func, tuple(step.data["args"])
            lines.append(f"{function.__module__.rpartition('.')[2]} {function.__name__} {signature!r}\n")
    FIRST_USE.write_text("".join(lines), encoding="utf-8")


def main(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = f"{folder}/kernels"
        command = ["encode", AMES, "-o", f"{folder}/out.csv", "--target", "Sale_Price"]
        if "record" in arguments:
            record(command)
            return
        first, _ = in_new_process("-m", "geovane", *command)
        expected = Path(folder, "out.csv").read_bytes()
        later = min(in_new_process("-m", "geovane", *command)[0] for _ in range(5))
        assert Path(folder, "out.csv").read_bytes() == expected
        imports = min(in_new_process("-c", "import numba, pandas, sklearn.base")[0] for _ in range(3))
    print(f"encode, Ames: first {first:.1f} s (target 4), later {later:.2f} s (target 1.2)")
    print(f"Importing scikit-learn, pandas and Numba alone: {imports:.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
