"""Parallel, ordered execution of one task per item, continuing after failures."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple

from napari_colon.cli.batch_failure import Failure
from napari_colon.cli.console import print_error, show_progress
from napari_colon.cli.logged_warnings import collect_warnings
from napari_colon.cli.workers import connect_cluster, start_process_pool
from napari_colon.core.errors import InputError
from napari_colon.core.progress import Progress, ignore_progress, scale_progress
from napari_colon.core.threads import get_cpu_count

Task = Callable[[Any, Progress], Any]
"""Takes an item. Other processes must be able to load it: a module's function, or a `partial` of one."""

_MAX_PENDING_TASKS = 2000
"""The limit on submitted tasks, which bounds the memory of a batch of any length."""
_CRASH_MESSAGE = "the worker process crashed. The file may be damaged, or need more memory: try fewer --workers."


class TaskResult(NamedTuple):
    item: Any
    value: Any = None
    failure: Failure | None = None
    warnings: Sequence[str] = ()
    """The messages that the task logged and did not collect itself."""


def run_batch(
    task: Task, items: Sequence[Any], description: str, workers: int | None = None, scheduler: str | None = None
) -> Iterator[TaskResult]:
    """Yield the result of `task` for each item in order, with a progress bar. Warnings name `str(item)`."""
    with show_progress(description) as progress:
        if scheduler:
            results = _run_on_cluster(task, items, scheduler)
        elif len(items) > 1 and workers != 1:
            results = _run_in_processes(task, items, min(workers or get_cpu_count(), len(items)))
        else:
            results = (
                _run_task(task, item, scale_progress(progress, i / len(items), (i + 1) / len(items)))
                for i, item in enumerate(items)
            )
        with closing(results):
            for completed_count, result in enumerate(results, 1):
                progress(completed_count / len(items))
                for warning in result.warnings:
                    print_error(f"{result.item}: {warning}")
                yield result


def _run_task(task: Task, item: Any, progress: Progress = ignore_progress) -> TaskResult:
    with collect_warnings() as warnings:
        try:
            return TaskResult(item, task(item, progress), warnings=warnings)
        except Exception as error:
            return TaskResult(item, failure=Failure.from_error(error), warnings=warnings)


def _submit_tasks(task: Task, items: Sequence[Any], executor: Executor) -> Iterator[tuple[Any, Future[TaskResult]]]:
    submitted = ((item, executor.submit(_run_task, task, item)) for item in items)
    pending = deque(islice(submitted, _MAX_PENDING_TASKS))
    while pending:
        yield pending.popleft()
        pending.extend(islice(submitted, 1))


def _run_in_processes(task: Task, items: Sequence[Any], worker_count: int) -> Generator[TaskResult]:
    """Run the tasks in a process pool. After a crash, run the next item in isolation to test if it was the cause."""
    completed_count, is_isolated = 0, False
    while completed_count < len(items):
        try:
            with start_process_pool(1 if is_isolated else worker_count) as pool:
                for _, future in _submit_tasks(
                    task, items[completed_count : completed_count + 1 if is_isolated else None], pool
                ):
                    yield future.result()
                    completed_count += 1
            is_isolated = False
        except BrokenExecutor:
            if is_isolated:
                yield TaskResult(items[completed_count], failure=Failure(_CRASH_MESSAGE))
                completed_count += 1
            is_isolated = not is_isolated


def _run_on_cluster(task: Task, items: Sequence[Any], address: str) -> Generator[TaskResult]:
    with connect_cluster(address) as executor:
        from distributed import KilledWorker

        for item, future in _submit_tasks(task, items, executor):
            try:
                result = future.result()
            except KilledWorker:
                result = TaskResult(item, failure=Failure(_CRASH_MESSAGE))
            except Exception as error:
                raise InputError(
                    f"{address}: the cluster stopped working ({error!r}). "
                    "Check that it runs this release of napari-colon, and run the command again to resume."
                ) from error
            yield result
