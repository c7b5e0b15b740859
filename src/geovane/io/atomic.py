"""Writing a file so that its name never holds a partial one."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

AnyPath = str | os.PathLike[str]


def check_output(path: AnyPath, inputs: Iterable[AnyPath] = ()) -> Path:
    """The file that `path` stands for, once it is known to be a safe place to write."""
    final, inputs = Path(path).expanduser().resolve(), [Path(source).expanduser() for source in inputs]
    if not final.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(Path(path).parent))
    for folder in (source for source in inputs if source.is_dir()):
        if final.is_relative_to(folder.resolve()):
            raise ValueError(
                f"{path} is inside the input {folder}, and would become part of it. Write it elsewhere."
            )
    if final.exists():
        if any(source.exists() and final.samefile(source) for source in inputs):
            raise ValueError(
                f"{path} is also an input, and would be lost. Choose another name for the output."
            )
        if not final.is_file():
            raise ValueError(f"{path} is a folder or a device. Name a file to write.")
    return final


@contextmanager
def atomic_write(path: AnyPath, inputs: Iterable[AnyPath] = ()) -> Iterator[Path]:
    """Yield a temporary path to write, and give it the name `path` only if the block ends well.

    The temporary file has the final one's suffix, in a hidden folder that also holds any journal that its
    writer makes. None of `inputs` is ever replaced.
    """
    with atomic_writes([path], inputs) as (draft,):
        yield draft


@contextmanager
def atomic_writes(paths: Sequence[AnyPath | None], inputs: Iterable[AnyPath] = ()) -> Iterator[list[Any]]:
    """The same for files that belong together: none is renamed until all are on the disk. None stays None."""
    inputs = list(inputs)
    finals = {at: check_output(path, inputs) for at, path in enumerate(paths) if path is not None}
    if len(set(finals.values())) < len(finals):
        raise ValueError("Two outputs name one file. Give each a file of its own.")
    with ExitStack() as stack:
        drafts = {}
        for at, final in finals.items():
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=".geovane-", dir=final.parent))
            drafts[at] = Path(folder, Path(str(paths[at])).name)
        yield [drafts.get(at) for at in range(len(paths))]
        for at, draft in drafts.items():
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if finals[at].exists():
                shutil.copymode(finals[at], draft)
        for at, draft in drafts.items():
            draft.replace(finals[at])
