"""Estimating with a Ray cluster: this machine reads, and the others bin and count."""

from contextlib import closing
from typing import Any

from robomdp.estimation.data import prepare_data
from robomdp.estimation.model import EstimatedModel
from robomdp.workers.cluster import Cluster


def estimate_on_ray(source: Any, address: str, **keywords: Any) -> EstimatedModel:
    """Like `robomdp.estimate`, with the counting spread over the cluster at `address`."""
    data = prepare_data(source, keywords)
    with closing(Cluster(address)) as cluster:
        return EstimatedModel.from_data(data, mapper=cluster.map)
