"""Sending symfloq's parallel work to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from symfloq.errors import InputError


@contextmanager
def on_cluster(scheduler: str | None, timeout: float = 30) -> Iterator[None]:
    """Run the parallel tasks of a `with` block on a Dask cluster.

    Args:
        scheduler: The scheduler's address, such as "tcp://HOST:8786". None runs tasks locally.
        timeout: Seconds to wait for the scheduler, and again for its first worker.

    Raises:
        InputError: If Dask is not installed, or if the scheduler or a worker does not respond.
    """
    if scheduler is None:
        yield
        return
    from joblib import parallel_config

    from symfloq.dask_backend import DaskBackend

    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            'a cluster needs Dask. Install it with: pip install ".[cluster]"'
        ) from None
    try:
        # A default client would make xarray ask the scheduler for a lock on each file it writes.
        client = Client(scheduler, timeout=timeout, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"no Dask scheduler answers at {scheduler!r}: {str(error).rstrip('.')}. "
            "An address looks like tcp://HOST:8786."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout)
        except TimeoutError:
            raise InputError(f"the scheduler at {scheduler} has no worker.") from None
        with parallel_config(DaskBackend(client), n_jobs=-1):
            yield
