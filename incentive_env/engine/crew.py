"""The threads that play a batch of markets. Markets share no chance, so results are the same with any number."""

import contextlib
import queue
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from incentive_env.engine import kernel, pieces
from incentive_env.engine.state import MAX_PIECE, REST, RESTART, STEP, Markets, Orders, scratch_for
from incentive_env.support.compiler.lanes import LANES
from incentive_env.support.interrupts import LongCall
from incentive_env.support.machine import usable_cores

MAX_THREADS = 1024
HELPER_NAME = "incentive-env helper"

# Work is in units of at most about a nanosecond.
_WORK_IN_A_PIECE = 25_000
_LONG_WORK = 3 * 10**8
# A helper that has had no work for so many seconds ends, so that none outlives an env that was dropped unclosed.
_HELPERS_PATIENCE = 1.0


class Crew:
    """The caller's thread, and up to `threads - 1` helpers. A helper starts when it is needed, so after a fork too."""

    def __init__(self, markets: Markets, threads: int = 1) -> None:
        self._markets = markets
        count, outcomes = markets.posted.shape
        self._step_work, self._restart_work = _work(markets)
        piece_size = min(max(_WORK_IN_A_PIECE // self._step_work, 1), MAX_PIECE)
        piece_count = -(-count // piece_size)
        threads = 1 if threads == 1 else min(threads, piece_count, usable_cores())
        entries = count * (1 if markets.rules.adjusts else outcomes)
        actions = np.zeros(entries + LANES)
        self.actions = actions[:entries].reshape(count, -1)
        self._tasks = np.full(count, STEP, np.int8)
        self._orders = Orders(self._tasks, actions, piece_size, pieces.board_for(piece_count, threads))
        self._helpers = [_Helper(markets, self._orders, number) for number in range(1, threads)]
        self._steps_are_short = count * self._step_work < _LONG_WORK
        self._all_step = True
        self.cut_short: LongCall | None = None  # work that Ctrl-C stopped, which left the markets in no proper state

    def step(self, playing: np.ndarray | None = None) -> int:
        """Play `actions` in all markets, or the `playing` ones, and return -1. Or return one whose action is bad."""
        if playing is not None or not self._all_step:
            self._assign(STEP, slice(None) if playing is None else playing)
            self._all_step = playing is None
        return self._play() if self._steps_are_short else self._play_long()

    def restart(self, chosen: np.ndarray) -> None:
        """Start an episode in the markets whose indices are `chosen`, from their keys."""
        self._assign(RESTART, chosen)
        if len(chosen) * self._restart_work < _LONG_WORK:
            self._play()
        else:
            self._play_long()
        self.cut_short = None

    def close(self) -> None:
        for helper in self._helpers:
            helper.stop()

    def _assign(self, task: int, chosen: Any) -> None:
        if self.cut_short:
            self.cut_short.wait()
        self._all_step = False
        self._tasks.fill(REST)
        self._tasks[chosen] = task

    def _play(self) -> int:
        for helper in self._helpers:
            helper.wake()
        return kernel.play(self._markets, self._orders, 0)

    def _play_long(self) -> int:
        call = LongCall(self._play)
        try:
            return call.run()
        except BaseException:
            self.cut_short = call
            self._tasks.fill(REST)  # The threads then stop after the market in hand.
            raise


class _Helper:
    def __init__(self, markets: Markets, orders: Orders, number: int) -> None:
        self._arguments = markets._replace(scratch=scratch_for(markets.rules, len(orders.tasks))), orders, number
        self._thread = threading.Thread()
        self._calls: queue.SimpleQueue[bool] = queue.SimpleQueue()

    def wake(self) -> None:
        if not self._thread.is_alive():
            self._calls = queue.SimpleQueue()  # A fork may have left the old one locked.
            self._thread = threading.Thread(target=self._serve, name=HELPER_NAME, daemon=True)
            self._thread.start()
        if self._calls.empty():
            self._calls.put(True)

    def stop(self) -> None:
        if self._thread.is_alive():
            self._calls.put(False)
            self._thread.join()

    def _serve(self) -> None:
        with contextlib.suppress(queue.Empty):
            while self._calls.get(timeout=_HELPERS_PATIENCE):
                kernel.play(*self._arguments)


def run_once(markets: Markets, function: Callable[..., None], *arguments: Any) -> None:
    """Call a compiled `function` of `markets` that does about as much as starting an episode in one."""
    if _work(markets)[1] < _LONG_WORK:
        function(markets, *arguments)
    else:
        LongCall(lambda: function(markets, *arguments)).run()


def _work(markets: Markets) -> tuple[int, int]:
    """What one market's step takes, and its restart."""
    rules, outcomes = markets.rules, markets.posted.shape[1]
    costs, tables = markets.costs[0].size, markets.utility[0].size + markets.chance[0].size
    draws = (len(rules.seated) + rules.round_size) * (1 + outcomes // 8)
    step = 100 + costs // 4 + draws + outcomes**2 + markets.chance[0].size + int(20 * tables * rules.shift_rate)
    return step, step + 20 * (costs + tables) + markets.window[0].size
