"""How threads share a batch with no lock. It is cut into pieces, and a *board* of counters says which are taken.

Each thread has a stretch of pieces, which stay in its core's cache from step to step. When those are taken it helps
with the others', so nobody waits for a thread that is asleep or busy elsewhere.
"""

import numpy as np

from incentive_env.support.compiler import atomics
from incentive_env.support.compiler.entry import inlined

# Columns of the board, which has a row for each thread. Only the first row has a count of the pieces that are done.
_FIRST, _END, _NEXT, _DONE = range(4)
_COLUMNS = 16  # so that no two rows share a cache line

# How often an idle helper looks at the board before it gives up. That takes a few tenths of a millisecond, which spans
# the pause between two steps of a tight loop. Waking a thread that sleeps can take as long as a step.
_LOOKS = 200_000
# On a busy machine, the thread that is waited for may need the core of the one that waits.
_LOOKS_BEFORE_GIVING_WAY = 2**14


def board_for(pieces: int, threads: int) -> np.ndarray:
    """A board with nothing on offer."""
    board = np.zeros((threads, _COLUMNS), np.int64)
    for row in range(threads):
        board[row, _FIRST] = row * pieces // threads
        board[row, _END] = board[row, _NEXT] = (row + 1) * pieces // threads
    return board


@inlined
def offer(board: np.ndarray) -> None:
    atomics.write(board, (0, _DONE), 0)
    for row in range(len(board)):
        atomics.write(board, (row, _NEXT), board[row, _FIRST])


@inlined
def take(board: np.ndarray, thread: int) -> int:
    """A piece that no other thread has. Or else -1: for thread 0 when all are done, and for a helper after a while."""
    row, looks = thread, 0
    while atomics.read(board, (0, _DONE)) < board[len(board) - 1, _END] if thread == 0 else looks < _LOOKS:
        if atomics.read(board, (row, _NEXT)) < board[row, _END]:
            piece = atomics.count_up(board, (row, _NEXT))
            if piece < board[row, _END]:
                return piece
        row = row + 1 if row + 1 < len(board) else 0
        looks += 1
        if looks % _LOOKS_BEFORE_GIVING_WAY == 0:
            atomics.give_way()
    return -1


@inlined
def hand_in(board: np.ndarray) -> None:
    atomics.count_up(board, (0, _DONE))
