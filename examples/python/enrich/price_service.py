"""A slow price service on loopback, which turns its third request away."""

import asyncio
import itertools

from aiohttp import web

CENTS = {"tea": 250, "cake": 400, "soup": 550}


async def start_price_service() -> tuple[web.AppRunner, str]:
    requests = itertools.count(1)

    async def price(request: web.Request) -> web.Response:
        if next(requests) == 3:
            raise web.HTTPTooManyRequests(headers={"Retry-After": "1"})
        await asyncio.sleep(0.1)
        if request.query["item"] not in CENTS:
            raise web.HTTPNotFound
        return web.json_response(CENTS[request.query["item"]])

    app = web.Application()
    app.router.add_get("/price", price)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    return runner, f"http://127.0.0.1:{runner.addresses[0][1]}"
