"""Fitting, predicting and recommending on a Dask cluster. They need the `cluster` extra."""

from foretaste.extras import import_extra

import_extra("distributed")

from foretaste.cluster.batches import predict, recommend_all  # noqa: E402
from foretaste.cluster.blocks import read_events, read_ratings  # noqa: E402
from foretaste.cluster.fitting import fit  # noqa: E402

__all__ = ["fit", "predict", "read_events", "read_ratings", "recommend_all"]
