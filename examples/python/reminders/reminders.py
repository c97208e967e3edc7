"""Reminds a customer of a cart that has been left for an hour. Its test shows it at work."""

from datetime import timedelta

import perkey
from perkey.codecs import JSON, STRING

# doc:start timers
cart = perkey.List("cart", STRING, expire_after=timedelta(days=30))
reminders = perkey.Output("reminders", STRING, JSON)


@perkey.handler(keys=STRING, values=STRING, uses=[cart, reminders])
def shop(ctx: perkey.Context, record: perkey.Record[str, str]) -> None:
    if record.value == "checkout":
        cart.clear(ctx)
        ctx.cancel_timer("idle")
    else:
        cart.append(ctx, record.value)
        ctx.set_timer("idle", ctx.now + timedelta(hours=1))


@shop.timer
def remind(ctx: perkey.Context, timer: perkey.Timer[str]) -> None:
    reminders.emit(ctx, timer.key, list(cart.items(ctx)), headers={"id": timer.id.encode()})
    # doc:end


if __name__ == "__main__":
    perkey.serve(shop)
