"""Parallel processing of slides or folds, with progress and cancellation."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from threading import Event

from threadpoolctl import threadpool_limits

from napari_colon.core.progress import Cancelled, Progress
from napari_colon.core.threads import get_thread_count

_MAX_THREADS = 4
"""Each thread may hold a tile of a cube in memory."""


def map_in_threads[Item, Result](
    task: Callable[[Item, Progress], Result], items: Sequence[Item], progress: Progress
) -> list[Result]:
    """Return `task` of every item. Only the calling thread calls `progress`; cancellation does not join the workers."""
    stop_event = Event()
    fractions = [0.0] * len(items)
    results = []

    def record_progress(index: int, fraction: float) -> None:
        fractions[index] = fraction
        if stop_event.is_set():
            raise Cancelled

    pool = ThreadPoolExecutor(min(get_thread_count(), _MAX_THREADS))
    try:
        with threadpool_limits(1):  # The matrices are small, and BLAS threads would oversubscribe the CPUs.
            for index, future in enumerate(
                [pool.submit(task, item, partial(record_progress, index)) for index, item in enumerate(items)]
            ):
                progress((index + sum(fractions[index : index + _MAX_THREADS])) / len(items))
                while wait([future], timeout=0.1).not_done:
                    progress((index + sum(fractions[index : index + _MAX_THREADS])) / len(items))
                results.append(future.result())
    finally:
        stop_event.set()
        pool.shutdown(wait=False, cancel_futures=True)
    return results
