from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

from perkey._context import Context
from perkey.codecs import Codec

K = TypeVar("K")
V = TypeVar("V")

Headers = Mapping[str, bytes | None] | Iterable[tuple[str, bytes | None]]


class Output(Generic[K, V]):
    """A topic to write to, which must exist. List it in the processor's `uses`."""

    def __init__(self, topic: str, keys: Codec[K], values: Codec[V]) -> None:
        self.topic = topic
        self.keys = keys
        self.values = values
        self._label = f"the output {topic!r}"
        self._key_label, self._value_label = f"a key for {self._label}", f"a value for {self._label}"

    def emit(self, ctx: Context, key: K, value: V, headers: Headers = ()) -> None:
        """Adds a record to the call's effect. It is written with the next commit, if the call succeeds."""
        ctx._use(self.topic, self._label)
        ctx._effect.outputs.add(
            destination=self.topic,
            key=self.keys._encode(key, self._key_label),
            value=self.values._encode(value, self._value_label),
            headers=to_wire(headers) if headers else None,
        )


def to_wire(headers: Headers) -> list[dict[str, bytes | None]]:
    pairs = headers.items() if isinstance(headers, Mapping) else headers
    return [{"name": name.encode("utf-8", "surrogateescape"), "value": value} for name, value in pairs]
