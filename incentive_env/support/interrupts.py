"""Letting Ctrl-C through a long call of compiled code, during which Python handles no signal."""

import threading
from collections.abc import Callable
from concurrent import futures
from typing import Any


class LongCall:
    """A call that runs on a thread of its own while the caller waits. The function must release the GIL.

    Ctrl-C ends the wait, not the call. Python does not wait for the call when it exits.
    """

    def __init__(self, function: Callable[[], Any]) -> None:
        self._outcome: futures.Future[Any] = futures.Future()
        self._thread = threading.Thread(target=self._call, args=(function,), daemon=True)

    def run(self) -> Any:
        self._thread.start()
        self.wait()
        return self._outcome.result()

    def wait(self) -> None:
        while self._thread.is_alive() and not self._outcome.done():
            futures.wait([self._outcome], timeout=0.1)  # On Windows, a wait with no timeout is deaf too.

    def _call(self, function: Callable[[], Any]) -> None:
        try:
            self._outcome.set_result(function())
        except Exception as error:
            self._outcome.set_exception(error)
