"""Write a file so that it is either whole or not there."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which replaces `path` if the block ends well.

    A link is followed and an earlier file's permissions are kept. A device or a pipe cannot be
    replaced, so it is yielded itself.
    """
    if Path(path).is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder.")
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    temporary = target.with_name(f".partial-{secrets.token_hex(4)}-{target.name}")
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            temporary.chmod(target.stat().st_mode | 0o200)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
