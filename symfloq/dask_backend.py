"""A joblib backend for Dask. joblib's own waits forever for a task that Dask has abandoned."""

from collections.abc import Callable
from typing import Any

from joblib import ParallelBackendBase


class DaskBackend(ParallelBackendBase):
    """Submits each of joblib's tasks to a `distributed.Client`."""

    supports_retrieve_callback = True
    default_n_jobs = -1

    def __init__(self, client: Any) -> None:
        super().__init__()
        self._client = client
        self._pending: set[Any] = set()

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        """The cluster's threads. At least 2, or joblib would run the tasks in this process."""
        return max(2, sum(self._client.nthreads().values()))

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Any:
        future = self._client.submit(_run_task, func, pure=False)
        self._pending.add(future)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        self._pending.discard(future)
        return future.result()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        pending, self._pending = self._pending, set()
        self._client.cancel(list(pending))


def _run_task(task: Callable[[], Any]) -> Any:
    return task()
