"""Writing files without ever leaving half of one, or replacing an input."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from adtbench.errors import AdtbenchError


def expanded(path: str | os.PathLike[str]) -> Path:
    """A path with `~/` as the home folder, which neither Python nor `--output=~/name` spells out."""
    return Path(path).expanduser() if str(path).startswith("~/") else Path(path)


def paths_among(sources: Iterable[object]) -> tuple[Path, ...]:
    """Those of the sources that are on disk and not in memory, as absolute paths."""
    return tuple(expanded(path).absolute() for path in sources if isinstance(path, str | os.PathLike))


def check_output(output: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or is one of the inputs."""
    output, paths = expanded(output), [expanded(path) for path in inputs if path]
    if output.is_dir():
        raise AdtbenchError(f"The output {output} is a folder. Name a file.")
    folder = next(folder for folder in output.absolute().parents if folder.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise AdtbenchError(f"The output {output} cannot be written: {folder} is not a writable folder.")
    if output.exists() and any(path.exists() and output.samefile(path) for path in paths):
        raise AdtbenchError(f"The output {output} is also an input. Choose another name.")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, which becomes `path` only if the block succeeds."""
    path = expanded(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".adtbench-") as folder:
        scratch = Path(folder) / path.name
        yield scratch
        scratch.replace(path)
