"""The flag that sends a command's work to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from foretaste.cli.options.flags import Option
lazy from foretaste.models.base import Model

Cluster = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Work on this Dask scheduler, or on `local` worker processes."),
]


@contextmanager
def on_cluster(address: str | None, fitting: Model | None = None) -> Iterator[Any]:
    """`foretaste.cluster` once it is connected, or `None` if there is no address."""
    if address is None:
        yield None
        return
    from foretaste import cluster
    from foretaste.cluster.fitting import check_fittable
    from foretaste.cluster.workers import connected

    if fitting is not None:
        check_fittable(fitting)
    with connected(address):
        yield cluster
