"""A plain confluent-kafka loop that awaits the same 20 ms for each record. It prints its records per second."""

import asyncio
import sys
import time

from confluent_kafka import Consumer, KafkaException

RECORDS = 200


async def main(brokers: str, topic: str, group: str) -> None:
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": group, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    began = 0.0
    for _ in range(RECORDS):
        message = consumer.poll(30)
        if message is None or message.error():
            raise KafkaException("no record came" if message is None else message.error())
        began = began or time.perf_counter()
        await asyncio.sleep(0.02)
    print(RECORDS / (time.perf_counter() - began))
    consumer.close()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
