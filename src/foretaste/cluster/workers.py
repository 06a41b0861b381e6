"""Tasks on a Dask cluster.

Whatever workers hold is the result of a task, never scattered data, so that Dask can make it again
when a worker is lost.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from distributed import Client, Future, KilledWorker, LocalCluster, Security, get_client

from foretaste import __version__
from foretaste.errors import ForetasteError
from foretaste.kernels.threads import on_this_thread, thread_count
from foretaste.memory import memory_limit
from foretaste.progress import track

CONNECT_SECONDS, WORKER_SECONDS = 10, 60


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """A client of the scheduler at this address or, for `local`, of new workers on this machine."""
    with ExitStack() as stack:
        target = stack.enter_context(local_cluster()) if address == "local" else address
        if address.startswith("tls://"):
            _check_certificates(address)
        try:
            client = stack.enter_context(
                Client(target, timeout=CONNECT_SECONDS, direct_to_workers=address == "local")
            )
        except (OSError, ValueError) as error:
            raise ForetasteError(
                f"No Dask scheduler answers at {address!r}. Give its address, as in "
                "tcp://10.0.0.5:8786, or `local` to start workers here."
            ) from error
        yield client


def _check_certificates(address: str) -> None:
    try:
        context, cause = Security().get_connection_args("client")["ssl_context"], "none are set"
    except OSError as error:
        context, cause = None, f"those that are set cannot be read ({error.strerror})"
    if context is None:
        raise ForetasteError(
            f"{address} needs TLS certificates, and {cause}. Name their files in Dask's settings "
            "distributed.comm.tls.ca-file, .client.cert and .client.key."
        )


def local_cluster(workers: int | None = None, memory_each: int | None = None) -> LocalCluster:
    """One process for each thread. Throwaway certificates keep the machine's other users out."""
    workers = workers or thread_count()
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=memory_each or memory_limit() // workers,
        host="127.0.0.1",
        security=Security.temporary(),
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        env={"POLARS_MAX_THREADS": "1"},
        silence_logs=logging.CRITICAL,
    )


class Workers:
    """The workers of the current Dask client."""

    def __init__(self) -> None:
        try:
            self.client = get_client()
            self.client.wait_for_workers(1, WORKER_SECONDS)
        except ValueError:
            raise ForetasteError(
                "This needs a Dask client. Make one first, as in dask.distributed.Client(address)."
            ) from None
        except TimeoutError:
            raise ForetasteError("The Dask scheduler has no workers. Start some.") from None
        _check_versions(self.client)
        threads = self.client.nthreads()
        self.seats = [
            address
            for turn in range(max(threads.values()))
            for address in sorted(threads)
            if turn < threads[address]
        ]

    def run(self, function: Callable[..., Any], *arguments: Any, at: int | None = None) -> Future:
        """Start a task. Those with the same `at` go to the same worker, for as long as it lives."""
        place = {} if at is None else {"workers": [self.seats[at % len(self.seats)]]}
        # Factors travel inside tasks, however large, which is what lets Dask send them again.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
            return self.client.submit(
                _Task(function), *arguments, pure=False, allow_other_workers=bool(place), **place
            )

    def hold(self, value: Any, at: int | None = None) -> Future:
        """Send a value once, for many tasks to use."""
        return self.run(_hold, value, at=at)

    def each(
        self, function: Callable[..., Any], blocks: list[Future], *shared: Any
    ) -> list[Future]:
        """Call `function(block, *shared)` where each block lies."""
        return [self.run(function, block, *shared, at=at) for at, block in enumerate(blocks)]

    def exchange(
        self, senders: list[Future], n: int, receive: Callable[..., Any], *shared: Any
    ) -> list[Future]:
        """Each sender has n pieces. Calls `receive(number, pieces, *shared)` for each number."""
        return [
            self.run(receive, at, self.client.map(_piece, senders, at=at), *shared, at=at)
            for at in range(n)
        ]

    def results(self, futures: list[Future], description: str | None = None) -> list[Any]:
        with _explained():
            if description is None:
                return self.client.gather(futures)
            return [future.result() for future in track(futures, description)]

    def in_order(self, futures: Iterable[Future]) -> Iterator[Any]:
        """The results of tasks that are started lazily, only a few ahead of the reader."""
        running: deque[Future] = deque()
        for future in futures:
            running.append(future)
            if len(running) > 2 * len(self.seats):
                yield from self.results([running.popleft()])
        while running:
            yield from self.results([running.popleft()])


def _check_versions(client: Client) -> None:
    """The scheduler needs foretaste too, since it unpacks each task."""

    def version() -> str | None:  # nested, so that it travels as code and not by its name
        try:
            import foretaste
        except ImportError:
            return None
        return foretaste.__version__

    found = {f"The worker at {address}": each for address, each in client.run(version).items()}
    found["The scheduler"] = client.run_on_scheduler(version)
    for who, theirs in found.items():
        if theirs != __version__:
            raise ForetasteError(
                f"{who} has {f'foretaste {theirs}' if theirs else 'no foretaste'}. Install version "
                f"{__version__} for the scheduler and every worker, and start them again."
            )


class _Task:
    """Dask shares out the CPUs, so kernels keep to the thread that they are given."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.__name__ = function, function.__name__.lstrip("_")

    def __call__(self, *arguments: Any) -> Any:
        with on_this_thread():
            return self.function(*arguments)


def _hold(value: Any) -> Any:
    return value


def _piece(pieces: list[Any], at: int) -> Any:
    return pieces[at]


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise ForetasteError(
            "Workers died again and again on one task, most likely for lack of memory. "
            "Give each more memory, or cut the input into smaller files."
        ) from error
