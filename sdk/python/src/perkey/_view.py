"""A key's entries as one call sees them: its own writes, over the page that came with it, over reads of the host."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from perkey.processor.v1 import call_pb2 as pb

Fetch = Callable[[pb.Read], Awaitable[pb.Page]]

_LAST_NAME = b"\xff"


class Cell(NamedTuple):
    payload: bytes
    deadline: int
    """Zero is never."""


class View:
    def __init__(self, call: pb.Call, fetch: Fetch) -> None:
        self.now = call.now_unix_ms
        self.writes: dict[bytes, Cell | None] = {}
        self._fetch = fetch
        page = call.state
        self._read = _cells(page)
        # Before this name, _read lacks nothing.
        self._known_until = page.next if page.HasField("next") else _LAST_NAME if call.HasField("state") else b""

    def _live(self, cell: Cell | None) -> Cell | None:
        return None if cell is None or 0 < cell.deadline <= self.now else cell

    def knows(self, name: bytes) -> bool:
        return name < self._known_until or name in self.writes or name in self._read

    def known(self, name: bytes) -> Cell | None:
        return self._live(self.writes[name] if name in self.writes else self._read.get(name))

    async def get(self, name: bytes) -> Cell | None:
        if not self.knows(name):
            start, end = name, name + b"\0"
            found: dict[bytes, Cell | None] = {}
            while start < end and not found:
                found, start = await self._stored(start, end, 1)
            self._read[name] = found.get(name)
        return self.known(name)  # another task of the call may have written while this one waited

    async def scan(self, start: bytes, end: bytes, limit: int) -> tuple[list[tuple[bytes, Cell]], bytes]:
        """Returns some first entries with start <= name < end, perhaps none, and where to go on."""
        cells, end = await self._stored(start, end, limit)
        cells.update((name, cell) for name, cell in self.writes.items() if start <= name < end)
        return [(name, cell) for name in sorted(cells) if (cell := self._live(cells[name]))], end

    async def _stored(self, start: bytes, end: bytes, limit: int) -> tuple[dict[bytes, Cell | None], bytes]:
        if start < self._known_until:
            end = min(end, self._known_until)
            return {name: cell for name, cell in self._read.items() if start <= name < end}, end
        read = pb.Read(to=end, limit=limit)
        setattr(read, "from", start)
        page = await self._fetch(read)
        return _cells(page), page.next if page.HasField("next") else end


def _cells(page: pb.Page) -> dict[bytes, Cell | None]:
    return {entry.name: Cell(entry.payload, entry.deadline_unix_ms) for entry in page.entries[:]}
