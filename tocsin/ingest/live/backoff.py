"""Waiting out passing faults."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tocsin.errors import UnavailableError

log = logging.getLogger(__name__)

STEADY_SECONDS = 60
"""After working this long, a fault counts as the first again."""
LONGEST_WAIT_SECONDS = 900

Result = TypeVar("Result")

Pause = Callable[[int | None, int], float]
"""A service's rule: the seconds to wait, given a fault's HTTP status and how many came before."""


class BusyError(UnavailableError):
    """A service answered with an HTTP error that may pass."""

    def __init__(self, message: str, status: int, reset: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.reset = reset
        """When the service said that its rate limit ends, in epoch seconds."""


def doubling(status: int | None, earlier: int) -> float:
    """The rule for a service that states none: from a quarter of a second up to a minute."""
    return min(0.25 * 2.0 ** min(earlier, 8), 60)


async def persist(attempt: Callable[[], Awaitable[Result]], pause: Pause = doubling) -> Result:
    """Make an attempt again and again, for as long as it raises `UnavailableError`."""
    earlier: Counter[int | None] = Counter()
    while True:
        began = time.monotonic()
        try:
            return await attempt()
        except UnavailableError as error:
            if time.monotonic() - began > STEADY_SECONDS:
                earlier.clear()
            busy = error if isinstance(error, BusyError) else None
            status = busy.status if busy else None
            wait = pause(status, earlier[status])
            if busy and busy.reset and busy.reset > time.time():
                wait = busy.reset - time.time() + 1
            wait = min(wait, LONGEST_WAIT_SECONDS)
            earlier[status] += 1
            log.warning("%s Trying again in %.0f s.", error, max(wait, 1))
        await asyncio.sleep(wait)
