"""Prices orders through a slow HTTP service, for all customers at once. It needs aiohttp.

From the repository's root: perkey run examples/python/enrich/perkey.yaml --dev
"""

from datetime import timedelta
from typing import Any

import aiohttp
from price_service import start_price_service

import perkey
from perkey.codecs import INT64, JSON, STRING

# doc:start enrich
spent = perkey.Value("spent", INT64)
priced = perkey.Output("priced-orders", STRING, JSON)


class Enrich(perkey.Processor[str, Any]):
    keys, values = STRING, JSON
    uses = (spent, priced)

    async def open(self) -> None:
        self.service, url = await start_price_service()  # stands in for yours
        self.http = aiohttp.ClientSession(url)

    async def process(self, ctx: perkey.Context, record: perkey.Record[str, Any]) -> None:
        item = record.value["item"]
        async with self.http.get("/price", params={"item": item}, headers={"Idempotency-Key": record.id}) as response:
            if response.status == 429:
                raise perkey.RetryAfter(timedelta(seconds=int(response.headers["Retry-After"])))
            if response.status == 404:
                raise perkey.PermanentError("the item has no price")
            response.raise_for_status()
            cents = await response.json()
        total = await spent.aget(ctx, 0) + cents
        spent.set(ctx, total)
        priced.emit(ctx, record.key, {"item": item, "cents": cents, "spent": total})

    async def close(self) -> None:
        await self.http.close()
        await self.service.cleanup()
        # doc:end


if __name__ == "__main__":
    perkey.serve(Enrich())
