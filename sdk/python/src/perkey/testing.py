"""Runs a processor in a test, with no broker, no host and a clock that the test moves."""

import asyncio
import hashlib
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from typing import Any, Generic, NamedTuple, TypeVar

from perkey._context import Context
from perkey._output import Headers, Output, to_wire
from perkey._processor import Processor
from perkey._program import Program, conclude, settle
from perkey._records import Header, Record, headers_of
from perkey._time import MILLISECOND, from_millis, to_millis
from perkey.processor.v1 import call_pb2 as pb

__all__ = ["Emitted", "Kit"]

K = TypeVar("K")
V = TypeVar("V")
T = TypeVar("T")
U = TypeVar("U")

_START = datetime(2030, 1, 1, tzinfo=timezone.utc)


class Emitted(NamedTuple):
    key: Any
    value: Any
    headers: list[Header]


class Kit(Generic[K, V]):
    """Calls a processor one record at a time, ordered by key, on one partition. Use it in a `with` block.

    A call that fails leaves no effect, and its exception is raised to the test: there are no retries. An async
    processor runs on the kit's own event loop, so the test itself is not async.
    """

    def __init__(self, processor: Processor[K, V], *, topic: str = "input", now: datetime = _START) -> None:
        self._program = Program(processor)
        self._host = _Host(self._program)
        self._topic = topic
        self._now = to_millis(now)
        self._stream_time = 0
        self._offset = 0
        self._outputs: list[pb.Output] = []
        self._timers: dict[tuple[bool, bytes, bytes], pb.Timer] = {}

    def __enter__(self) -> "Kit[K, V]":
        self._loop = asyncio.new_event_loop()
        try:
            self._loop.run_until_complete(self._hook(self._program.processor.open))
        except BaseException:
            self._loop.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._loop.run_until_complete(self._hook(self._program.processor.close))
            self._loop.run_until_complete(self._loop.shutdown_asyncgens())
        finally:
            self._loop.close()

    @staticmethod
    async def _hook(hook: Callable[[], Any]) -> None:
        await settle(hook())

    @property
    def now(self) -> datetime:
        return from_millis(self._now)

    def send(self, key: K | None, value: V | None, *, headers: Headers = (), timestamp: datetime | None = None) -> None:
        """Handles a record, after the timers that are due. None is null. The timestamp is also its event time."""
        processor = self._program.processor
        at = self._now if timestamp is None else to_millis(timestamp)
        self._stream_time = max(self._stream_time, at)
        self._fire(False, self._now)
        self._fire(True, self._stream_time)
        raw_key = None if key is None else processor.keys._encode(key, "the key")
        record = pb.Record(
            key=raw_key,
            value=None if value is None else processor.values._encode(value, "the value"),
            headers=to_wire(headers),
            topic=self._topic,
            offset=self._offset,
            timestamp_unix_ms=at,
            event_time_unix_ms=at,
        )
        self._offset += 1
        call = pb.Call(key=raw_key, records=[record], stream_time_unix_ms=self._stream_time)
        self._run(call, Record(call, processor.keys, processor.values).id.encode())

    def advance(self, by: timedelta) -> None:
        """Moves the clock on, and fires each timer at its time on the way."""
        if by < timedelta():
            raise ValueError("the clock only moves on")
        until = self._now + by // MILLISECOND
        self._fire(False, until)
        self._now = until

    def emitted(self, output: Output[Any, Any]) -> list[Emitted]:
        """Returns all that has been written to an output."""
        return [
            Emitted(
                output.keys._decode(o.key, "a key") if o.HasField("key") else None,
                output.values._decode(o.value, "a value") if o.HasField("value") else None,
                headers_of(o),
            )
            for o in self._outputs
            if o.destination == output.topic
        ]

    def pairs(self, output: Output[T, U]) -> list[tuple[T, U]]:
        """Is `emitted` without the headers."""
        return [(record.key, record.value) for record in self.emitted(output)]

    def state(self, key: K) -> Context:
        """Returns a context through which to read a key's state, as in `count.get(kit.state("a"))`."""
        raw_key = self._program.processor.keys._encode(key, "the key")
        return Context(pb.Call(key=raw_key, now_unix_ms=self._now), self._host, False)

    def timers(self, key: K) -> dict[str, datetime]:
        """Returns when each of a key's timers is due."""
        raw_key = self._program.processor.keys._encode(key, "the key")
        timers = (t for t in self._timers.values() if t.record_key == raw_key)
        return {t.name.decode("utf-8", "surrogateescape"): from_millis(t.at_unix_ms) for t in timers}

    def _fire(self, event_time: bool, until: int) -> None:
        while due := [
            (t.at_unix_ms, s) for s, t in self._timers.items() if s[0] == event_time and t.at_unix_ms <= until
        ]:
            at, slot = min(due)
            if not event_time:
                self._now = max(self._now, at)
            timer = self._timers.pop(slot)
            try:
                call = pb.Call(key=timer.record_key, timer=timer, stream_time_unix_ms=at if event_time else 0)
                self._run(call, timer.id)
            except BaseException:
                self._timers[slot] = timer
                raise

    def _run(self, call: pb.Call, setter: bytes) -> None:
        call.attempt, call.now_unix_ms = 1, self._now
        ctx = Context(call, self._host, self._program.is_async(call))
        try:
            result = self._program.invoke(ctx)
            if ctx._async:
                self._loop.run_until_complete(result)
        except BaseException:
            ctx._ended = True
            raise
        conclude(ctx, None)
        if ctx._doom is not None:
            raise ctx._doom
        self._outputs.extend(ctx._effect.outputs)
        entries = self._host.entries.setdefault(call.key, {})
        for write in ctx._effect.writes:
            if write.HasField("payload"):
                entries[write.name] = write
            else:
                entries.pop(write.name, None)
        for change in ctx._effect.timers:
            slot = (change.event_time, call.key, change.name)
            self._timers.pop(slot, None)
            if change.HasField("at_unix_ms"):
                self._timers[slot] = pb.Timer(
                    name=change.name,
                    at_unix_ms=max(1, change.at_unix_ms),
                    event_time=change.event_time,
                    record_key=call.key,
                    id=hashlib.sha256(setter + bytes([change.event_time]) + change.name).digest()[:16],
                )


class _Host:
    def __init__(self, program: Program) -> None:
        self.declared = program.declared
        self.timers = program.timers
        self.entries: dict[bytes, dict[bytes, pb.Entry]] = {}

    async def fetch(self, ctx: Context, read: pb.Read) -> pb.Page:
        if ctx._async:
            await asyncio.sleep(0)  # as on a real read, the call's other tasks get a turn
        entries = self.entries.get(ctx._call.key, {})
        names = sorted(name for name in entries if getattr(read, "from") <= name < read.to)
        following = names[read.limit] if len(names) > read.limit else None
        return pb.Page(entries=[entries[name] for name in names[: read.limit]], next=following)
