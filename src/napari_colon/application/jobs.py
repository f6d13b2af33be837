"""Jobs: tasks that run on worker threads and deliver their results on the main thread."""

import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import Any, Protocol

from psygnal import Signal

from napari_colon.application.log import format_user_error
from napari_colon.core.errors import InputError
from napari_colon.core.progress import Cancelled

logger = logging.getLogger(__name__)

INTERACTIVE_THREAD_COUNT = 12
"""More than the core count, because a cancelled job occupies its thread until it next reports progress."""
BACKGROUND_THREAD_COUNT = 4
_QUEUE_INTERVAL_MS = 15


class Dispatcher(Protocol):
    """The main thread's event loop."""

    def post_callback(self, callback: Callable[[], object]) -> None:
        """Queue `callback` for the main thread. Any thread may call this."""

    def start_timer(self, delay_ms: int, callback: Callable[[], object]) -> None:
        """Call `callback` once, after `delay_ms`. Only the main thread may call this."""


class JobScope(Enum):
    """The lifetime of a job, from shortest to longest."""

    CONTEXT = auto()
    """Cancelled when the slide, its metadata, the working region or the reader changes."""
    SLIDE = auto()
    """Cancelled when the slide or its metadata changes."""
    SESSION = auto()
    """Cancelled when the window closes."""


@dataclass(eq=False)
class Job:
    """One execution of a task. The task receives it as its only argument."""

    handle: JobHandle
    fraction_complete: float = 0.0
    is_cancelled: bool = False

    def report_progress(self, fraction_complete: float) -> None:
        """Store `fraction_complete`, or raise `Cancelled`. This is the `Progress` to pass to the core."""
        if self.is_cancelled:
            raise Cancelled
        self.fraction_complete = fraction_complete

    def post_callback(self, callback: Callable[..., object], *args: Any) -> None:
        """Call `callback(*args)` on the main thread, unless the job is cancelled by then."""
        if not self.is_cancelled:
            self.handle.runner.post_callback(partial(self._invoke_callback, callback, *args))

    def _invoke_callback(self, callback: Callable[..., object], *args: Any) -> None:
        if self.is_cancelled:
            return
        if not self.handle.is_owner_alive():
            self.handle.cancel_job()
            return
        try:
            callback(*args)
        except InputError as error:
            self.handle.runner.failed.emit(error, self.handle.caption)
        except Exception:
            logger.exception("A callback of the job %r failed", self.handle.caption)
            raise

    def _run_task(
        self,
        task: Callable[[Job], Any],
        on_success: Callable[[Any], object] | None,
        on_failure: Callable[[Exception], object],
    ) -> None:
        try:
            self.report_progress(0.0)
            self.post_callback(self._finish_job, on_success, task(self))
        except Cancelled:
            self.post_callback(self._finish_job, None)
        except Exception as error:
            level = logging.WARNING if isinstance(error, InputError) else logging.ERROR
            logger.log(level, "The job %r failed", self.handle.caption, exc_info=error)
            self.post_callback(self._finish_job, on_failure, error)

    def _finish_job(self, callback: Callable[..., object] | None, *args: Any) -> None:
        runner = self.handle.runner
        runner.running.remove(self)
        try:
            if callback:
                callback(*args)
        finally:
            runner.changed.emit()


@dataclass(eq=False)
class JobHandle:
    """An owner's reference to at most one running job. Starting a job cancels the handle's previous one."""

    runner: JobRunner
    caption: str
    """Shown beside the progress bar and in error messages. It identifies nothing."""
    scope: JobScope = JobScope.CONTEXT
    is_quiet: bool = False
    """Whether the progress bar omits the job."""
    is_background: bool = False
    """Whether the job uses the background executor, for results that the user is not waiting for."""
    is_deferred: bool = False
    """Whether a task starts only once the main thread is back in its event loop, so that the two do not compete."""
    is_owner_alive: Callable[[], bool] = field(default=lambda: True, repr=False)
    """Checked before each callback. If it returns False, the job is cancelled."""
    job: Job | None = field(default=None, init=False, repr=False)
    """The latest job, which may have ended."""

    @property
    def is_running(self) -> bool:
        return self.job in self.runner.running

    def submit_task[T](
        self,
        task: Callable[[Job], T],
        on_success: Callable[[T], object] | None = None,
        on_failure: Callable[[Exception], object] | None = None,
    ) -> Job:
        """Run `task(job)` on a worker thread, then `on_success(result)` or `on_failure(error)` on the main thread.

        Without `on_failure`, the runner emits `failed`. A cancelled job calls neither.
        """
        runner, job = self.runner, self._create_job()
        executor = runner.background_executor if self.is_background else runner.interactive_executor
        run_task = partial(job._run_task, task, on_success, on_failure or self.report_failure)
        if self.is_deferred:
            job.post_callback(executor.submit, run_task)
        else:
            executor.submit(run_task)
        runner.changed.emit()
        return job

    def schedule_callback(self, callback: Callable[[], object]) -> None:
        """Append `callback` to the main thread's FIFO queue. The event loop runs for 15 ms between callbacks."""
        job = self._create_job()
        self.runner._enqueue_callback(partial(job._invoke_callback, job._finish_job, callback))
        self.runner.changed.emit()

    def report_failure(self, error: Exception) -> None:
        self.runner.failed.emit(error, self.caption)

    def cancel_job(self) -> None:
        if self.is_running:
            self.discard_job()
            self.runner.changed.emit()

    def discard_job(self) -> None:
        """Cancel the job without emitting a signal, which is safe while listeners are being destroyed."""
        if self.job and self.is_running:
            self.job.is_cancelled = True
            self.runner.running.remove(self.job)

    def _create_job(self) -> Job:
        self.cancel_job()
        self.job = Job(self)
        self.runner.running.append(self.job)
        return self.job


class JobRunner:
    """The executors and the running jobs of one window."""

    changed = Signal()
    """A job started or ended."""
    failed = Signal(Exception, str)
    """The exception and the caption of a job that has no failure callback."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.running: list[Job] = []
        self.interactive_executor = ThreadPoolExecutor(INTERACTIVE_THREAD_COUNT, "napari-colon-interactive")
        self.background_executor = ThreadPoolExecutor(BACKGROUND_THREAD_COUNT, "napari-colon-background")
        self._dispatcher = dispatcher
        self._callback_queue: deque[Callable[[], object]] = deque()
        self._is_closed = False

    def create_handle(
        self,
        caption: str,
        scope: JobScope = JobScope.CONTEXT,
        *,
        is_quiet: bool = False,
        is_background: bool = False,
        is_deferred: bool = False,
    ) -> JobHandle:
        return JobHandle(self, caption, scope, is_quiet, is_background, is_deferred)

    def post_callback(self, callback: Callable[[], object]) -> None:
        """Queue `callback` for the main thread, from any thread."""
        if not self._is_closed:
            self._dispatcher.post_callback(callback)

    def cancel_jobs(self, scope: JobScope) -> None:
        """Cancel every job with `scope` or a shorter one."""
        for job in list(self.running):
            if job.handle.scope.value <= scope.value and job is job.handle.job:
                job.handle.cancel_job()

    def close(self) -> None:
        """Cancel all jobs without emitting a signal."""
        self._is_closed = True
        for job in list(self.running):
            job.handle.discard_job()

    def _enqueue_callback(self, callback: Callable[[], object]) -> None:
        self._callback_queue.append(callback)
        if len(self._callback_queue) == 1:
            self._schedule_next_callback()

    def _schedule_next_callback(self) -> None:
        """Start the interval after the pending layout and paint events, which would otherwise use all of it."""
        start_timer = self._dispatcher.start_timer
        start_timer(0, partial(start_timer, _QUEUE_INTERVAL_MS, self._run_next_callback))

    def _run_next_callback(self) -> None:
        try:
            self._callback_queue[0]()
        finally:
            self._callback_queue.popleft()
            if self._callback_queue:
                self._schedule_next_callback()


def format_job_error(error: Exception, caption: str) -> str:
    """Return the one-line message for `error`."""
    return format_user_error(error) or f"{caption} failed: {type(error).__name__}: {error}"
