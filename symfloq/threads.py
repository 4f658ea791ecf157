"""Thread limits for the BLAS of NumPy and SciPy, and threads for compiled kernels."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib import import_module
from typing import Any

from threadpoolctl import ThreadpoolController

_SINGLE_THREAD_DIMENSIONS = range(9, 257)
"""Below this range BLAS starts no threads, and above it they are faster."""


def use_single_blas_thread() -> AbstractContextManager[Any]:
    """Limit BLAS to one thread. Under load, more are up to 50 times slower on small matrices."""
    return _find_blas_libraries("scipy.linalg" in sys.modules).limit(limits=1)


def limit_blas_threads(dimension: int) -> AbstractContextManager[Any]:
    """Limit BLAS to one thread if matrices of this dimension gain nothing from more."""
    if dimension not in _SINGLE_THREAD_DIMENSIONS:
        return nullcontext()
    import_module("scipy.linalg")  # the limit applies only to libraries that are already loaded
    return use_single_blas_thread()


@cache
def _find_blas_libraries(is_scipy_loaded: bool) -> ThreadpoolController:
    """The argument is the cache key: SciPy has its own BLAS, and can be imported at any time."""
    return ThreadpoolController().select(user_api="blas")


def get_thread_count() -> int:
    """Return the threads of NumPy's BLAS, which follow OMP_NUM_THREADS and joblib's limits."""
    return min((entry["num_threads"] for entry in _find_blas_libraries(False).info()), default=1)


def run_in_threads(function: Callable[[int], Any], thread_count: int) -> list[Any]:
    """Return `function(k)` for each k below `thread_count`. It should release the GIL."""
    if thread_count == 1:
        return [function(0)]
    pool = _get_thread_pool(thread_count - 1, os.getpid())
    futures = [pool.submit(function, k) for k in range(1, thread_count)]
    return [function(0), *(future.result() for future in futures)]


@cache
def _get_thread_pool(thread_count: int, process_id: int) -> ThreadPoolExecutor:
    """`process_id` is a cache key: the threads of a pool do not survive a fork."""
    return ThreadPoolExecutor(thread_count)
