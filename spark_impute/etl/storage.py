"""The few file operations that publishing needs, and their form on local disk."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from spark_impute.core.paths import literal_pattern

CHUNK = 1 << 20


class Location(ABC):
    """A file or a folder, which need not exist. ``uri`` is canonical, and Spark can write to it."""

    uri: str

    @property
    def name(self) -> str:
        """The last part of the path."""
        return self.uri.rpartition("/")[2]

    @property
    def pattern(self) -> str:
        """The URI for Spark to read, in which no character is a wildcard."""
        return literal_pattern(self.uri)

    def holds(self, other: "Location") -> bool:
        """Whether ``other`` is this location or lies inside it."""
        return f"{other.uri}/".startswith(f"{self.uri.rstrip('/')}/")

    def overlaps(self, other: "Location") -> bool:
        """Whether either location holds the other."""
        return self.holds(other) or other.holds(self)

    def is_vacant(self) -> bool:
        """Whether there is nothing here to lose."""
        return not self.exists() or (self.is_dir() and all("_SUCCESS" in c.name for c in self.children()))

    def data(self) -> list["Location"]:
        """The children that Spark reads: not the markers, logs and checksums."""
        return [c for c in self.children() if not re.match(r"\.|_[^=]*$", c.name)]

    def first_file(self) -> "Location | None":
        """This file, or the first that Spark would read beneath this folder."""
        if not self.is_dir():
            return self if self.exists() else None
        return next(filter(None, (child.first_file() for child in self.data())), None)

    @property
    @abstractmethod
    def parent(self) -> "Location": ...

    @abstractmethod
    def __truediv__(self, relative: str) -> "Location": ...

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def is_dir(self) -> bool: ...

    @abstractmethod
    def children(self) -> list["Location"]:
        """What a folder holds, by name. Anything else holds nothing."""

    @abstractmethod
    def read(self) -> Iterator[bytes]:
        """The file's content, in chunks."""

    @abstractmethod
    def write(self, chunks: Iterable[bytes]) -> None:
        """Create the file, and the folders above it."""

    @abstractmethod
    def move(self, target: "Location") -> None:
        """Rename to ``target``, which does not exist."""

    def replace_file(self, target: "Location") -> bool:
        """Take the place of another file in one step, if that can be done here."""
        return False

    @abstractmethod
    def delete(self) -> None:
        """Remove this and all beneath it."""

    @abstractmethod
    def delete_if_empty(self) -> None: ...


class LocalLocation(Location):
    """A path on the driver's own disk."""

    def __init__(self, path: str | Path, scheme: str = "") -> None:
        self._path, self._scheme = Path(path), scheme
        self.uri = scheme + self._path.as_posix()

    @property
    def parent(self) -> Location:
        return LocalLocation(self._path.parent, self._scheme)

    def __truediv__(self, relative: str) -> Location:
        return LocalLocation(self._path / relative, self._scheme)

    def holds(self, other: Location) -> bool:
        if isinstance(other, LocalLocation) and self.exists():  # also where letter case does not count
            return any(p.exists() and p.samefile(self._path) for p in (other._path, *other._path.parents))
        return super().holds(other)

    def exists(self) -> bool:
        return self._path.exists()

    def is_dir(self) -> bool:
        return self._path.is_dir()

    def children(self) -> list[Location]:
        return [self / name for name in sorted(os.listdir(self._path))] if self.is_dir() else []

    def read(self) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            yield from iter(lambda: file.read(CHUNK), b"")

    def write(self, chunks: Iterable[bytes]) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())

    def move(self, target: Location) -> None:
        path = Path(target.uri.removeprefix(self._scheme))
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path.rename(path)

    def replace_file(self, target: Location) -> bool:
        path = Path(target.uri.removeprefix(self._scheme))
        if not (self._path.is_file() and path.is_file()):
            return False
        shutil.copymode(path, self._path)
        self._path.replace(path)
        return True

    def delete(self) -> None:
        if self.is_dir():
            shutil.rmtree(self._path)
        else:
            self._path.unlink(missing_ok=True)

    def delete_if_empty(self) -> None:
        with suppress(OSError):
            self._path.rmdir()
