"""Threads for the handlers that are not async."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Threads(Generic[T]):
    """Works through items, with as many threads as block at once.

    A thread that takes an item calls up one more, which gets the interpreter only if the first blocks or runs long. So
    quick handlers share a thread, where a ThreadPoolExecutor would pay for a future and a switch on each.
    """

    def __init__(self, work: Callable[[T], None]) -> None:
        self._work = work
        self._items: deque[T] = deque()
        self._lock = threading.Lock()
        self._idle: list[threading.Lock] = []
        # Whenever there are items, a thread is on its way to them.
        self._called = False
        self._closed = False

    def submit(self, items: list[T]) -> None:
        with self._lock:
            self._items.extend(items)
            start = self._call_up()
        if start:
            self._start()

    def close(self) -> None:
        """Has each thread end once there is nothing to do."""
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().release()

    def _call_up(self) -> bool:
        """Wakes a thread if one is needed, or reports that one must be started."""
        if self._called or not self._items:
            return False
        self._called = True
        if self._idle:
            self._idle.pop().release()
            return False
        return True

    def _start(self) -> None:
        threading.Thread(target=self._run, name="perkey-handler", daemon=True).start()

    def _run(self) -> None:
        bell = threading.Lock()
        bell.acquire()
        fresh = True
        while True:
            with self._lock:
                if fresh:
                    self._called = False
                try:
                    item = self._items.popleft()
                except IndexError:
                    if self._closed:
                        return
                    fresh = True
                    self._idle.append(bell)
                else:
                    fresh, start = False, self._call_up()
            if fresh:
                bell.acquire()
                continue
            if start:
                try:
                    self._start()
                except RuntimeError:  # the system has no more threads, so those that exist must do
                    with self._lock:
                        self._called = False
            self._work(item)
            self._drain()

    def _drain(self) -> None:
        """While another thread is on its way, none need be called up, and so an item can be taken without the lock."""
        take, work = self._items.popleft, self._work
        while self._called:
            try:
                item = take()
            except IndexError:
                return
            work(item)
