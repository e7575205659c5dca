"""A rotating sender's chunks, and its --keep. The collector's chunk_folders.c does the same."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import time
from collections import deque
from typing import NamedTuple

from forktail.capture.chunk_folders import FINISHED, MARK, UNFINISHED, chunk_name, chunk_numbers
from forktail.relay.folders import closing, open_file, open_folder

_DRAFT, _DOOMED = ".chunk-draft", ".chunk-deleted"
_PARTS_OF_KEEP = 8
_MEASURED_AGAIN = 4


class _Kept(NamedTuple):
    number: int
    ended: float
    """On the monotonic clock, which does not jump."""


class Chunks:
    """A chunk's mark also has the number of the frame that began it. All frames before that one
    are durable, so a sender that resumes never writes to a finished chunk."""

    def __init__(self, folder: int) -> None:
        self._folder = folder
        self.number = self.first_frame = 0
        """Of the present chunk. Both are 0 while there is none."""
        self._keep_bytes = self._keep_seconds = 0.0
        self._kept: deque[_Kept] = deque()
        self._sizes: dict[int, int] = {}
        self._turn = 0
        marks = [(n, it) for n in chunk_numbers(folder) if (it := self._read_mark(n))]
        for number, (words, age) in marks:
            self.number, self.first_frame = number, int(words[1])
            self._keep_bytes, self._keep_seconds = int(words[2]), int(words[3]) / 1e9
            self._kept.append(_Kept(number, time.monotonic() - age))
        if marks:
            self._kept.pop()

    def _read_mark(self, number: int) -> tuple[list[str], float] | None:
        for name in (FINISHED, UNFINISHED):
            with (
                contextlib.suppress(FileNotFoundError, NotADirectoryError),
                closing(self._open(number)) as chunk,
                closing(open_file(chunk, name, os.O_RDONLY)) as mark,
            ):
                text = os.read(mark, 256).decode(errors="replace")
                words = text.removeprefix(MARK).split()
                if text.startswith(MARK) and len(words) == 4 and "".join(words[1:]).isdecimal():
                    return words, max(time.time() - os.fstat(mark).st_mtime, 0)
        return None

    def _open(self, number: int) -> int:
        return open_folder(self._folder, chunk_name(number), create=False)

    def open_present(self) -> int:
        return self._open(self.number)

    def draft(self, frame: int, run: int, keep_bytes: int, keep_ns: int) -> int:
        """The next chunk's folder. It gets its name when it can be opened, at `publish`."""
        self._keep_bytes, self._keep_seconds = keep_bytes, keep_ns / 1e9
        shutil.rmtree(_DRAFT, ignore_errors=True, dir_fd=self._folder)
        self._prune(is_writing=True)
        with closing(open_folder(self._folder, _DRAFT)) as draft:
            with open(open_file(draft, UNFINISHED, os.O_WRONLY | os.O_CREAT), "w") as mark:
                print(f"{MARK}{run:016x}\n{frame} {keep_bytes} {keep_ns}", file=mark, flush=True)
                os.fsync(mark.fileno())
            return os.dup(draft)

    def publish(self) -> None:
        self._finish()
        number = max(self.number, *chunk_numbers(self._folder), 0) + 1
        os.rename(_DRAFT, chunk_name(number), src_dir_fd=self._folder, dst_dir_fd=self._folder)
        os.fsync(self._folder)
        if self.number:
            self._kept.append(_Kept(self.number, time.monotonic()))
        self.number = number

    def carry(self, name: str, into: int, *, move: bool = False) -> None:
        """Gives the folder `into` a file of the binaries of the chunk before the present one."""
        with (
            contextlib.suppress(FileNotFoundError, FileExistsError, PermissionError),
            closing(self._open(self.number - 1)) as chunk,
            closing(open_folder(chunk, "binaries", create=False)) as binaries,
        ):
            if move:
                os.rename(name, name, src_dir_fd=binaries, dst_dir_fd=into)
            else:
                os.link(name, name, src_dir_fd=binaries, dst_dir_fd=into, follow_symlinks=False)

    def _finish(self) -> None:
        with contextlib.suppress(FileNotFoundError), closing(self.open_present()) as chunk:
            os.utime(UNFINISHED, dir_fd=chunk, follow_symlinks=False)
            os.rename(UNFINISHED, FINISHED, src_dir_fd=chunk, dst_dir_fd=chunk)
            os.fsync(chunk)

    def close(self) -> None:
        """For the end of the recording."""
        self._finish()
        self._kept.append(_Kept(self.number, time.monotonic()))
        self._prune(is_writing=False)

    def _measure(self, number: int) -> int:
        """A file that the next chunk shares is charged to that, which will be the last to go."""
        total, top = 0, chunk_name(number)
        with contextlib.suppress(OSError):
            for path, _, names, fd in os.fwalk(top, dir_fd=self._folder):
                for name in (".", *names):
                    file = os.stat(name, dir_fd=fd, follow_symlinks=False)
                    twin = f"{chunk_name(number + 1)}{path.removeprefix(top)}/{name}"
                    is_shared = stat.S_ISREG(file.st_mode) and file.st_nlink > 1
                    if not (is_shared and os.access(twin, os.F_OK, dir_fd=self._folder)):
                        total += max(file.st_size, 512 * file.st_blocks)
        return total

    def _bytes_needed(self, is_writing: bool) -> float:
        """Readers add their names to a chunk, so some are measured again each time."""
        kept, sizes = self._kept, self._sizes
        for back in range(1, min(_MEASURED_AGAIN, len(kept)) + 1):
            self._turn += 1
            sizes.pop(kept[-back].number, None)
            sizes.pop(kept[self._turn % len(kept)].number, None)
        sizes.update({it.number: self._measure(it.number) for it in kept if it.number not in sizes})
        room = 2 * self._measure(self.number) + self._keep_bytes / _PARTS_OF_KEEP
        return sum(sizes.values()) + room * is_writing

    def _prune(self, *, is_writing: bool) -> None:
        """While it is writing, the present chunk is about to be the newest finished one."""
        kept = self._kept
        excess = self._bytes_needed(is_writing) - self._keep_bytes if self._keep_bytes else 0
        while len(kept) > (not is_writing) and (
            excess > 0 or 0 < self._keep_seconds < time.monotonic() - kept[0].ended
        ):
            number, folder = kept.popleft().number, self._folder
            shutil.rmtree(_DOOMED, ignore_errors=True, dir_fd=folder)
            with contextlib.suppress(FileNotFoundError):
                if self._read_mark(number):  # a user may have put something else in its place
                    os.rename(chunk_name(number), _DOOMED, src_dir_fd=folder, dst_dir_fd=folder)
            shutil.rmtree(_DOOMED, ignore_errors=True, dir_fd=folder)
            excess -= self._sizes.pop(number, 0)
