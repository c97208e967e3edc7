"""Times as the protocol has them: whole Unix milliseconds, with no detour through floats."""

from datetime import datetime, timedelta, timezone

from perkey._errors import MisuseError

MILLISECOND = timedelta(milliseconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def from_millis(millis: int) -> datetime:
    return _EPOCH + millis * MILLISECOND


def to_millis(time: datetime) -> int:
    if time.utcoffset() is None:
        raise MisuseError("a time has no time zone; derive it from ctx.now, or give it a tzinfo")
    return (time - _EPOCH) // MILLISECOND
