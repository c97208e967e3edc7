"""The benchmark's processors. The argument names one."""

import asyncio
import sys

import perkey
from perkey.codecs import BYTES


@perkey.handler(BYTES, BYTES)
async def slow(ctx: perkey.Context, record: perkey.Record[bytes, bytes]) -> None:
    await asyncio.sleep(0.02)


@perkey.handler(BYTES, BYTES)
async def empty_async(ctx: perkey.Context, record: perkey.Record[bytes, bytes]) -> None:
    pass


@perkey.handler(BYTES, BYTES, concurrency=1000)
def empty(ctx: perkey.Context, record: perkey.Record[bytes, bytes]) -> None:
    pass


if __name__ == "__main__":
    perkey.serve({"slow": slow, "empty": empty, "empty-async": empty_async}[sys.argv[1]])
