"""Run the tutorial, print what it prints, and keep its pictures: `python docs/make_tutorial.py`."""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parent

if __name__ == "__main__":
    blocks = re.findall(r"^```python\n(.*?)^```", (DOCS / "tutorial.md").read_text("utf-8"), re.S | re.M)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(DOCS.parent / "examples", "examples")
        exec("\n".join(blocks), {})
        shutil.copy("errors.png", DOCS / "images" / "tutorial-errors.png")
        shutil.copy("rate.png", DOCS / "images" / "tutorial-map.png")
