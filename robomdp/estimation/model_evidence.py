"""What `solve` needs to know of the data behind a model."""

from functools import partial

import numpy as np

from robomdp.estimation.counting.weighted_outcomes import WeightedOutcomes
from robomdp.estimation.discretize.clusters import Clusters
from robomdp.estimation.smooth.pooling import poolings
from robomdp.mdp.safe.evidence import Evidence, ListedOutcomes


def counted_evidence(
    observed: WeightedOutcomes,
    modelled: WeightedOutcomes,
    visits: np.ndarray,
    is_known: np.ndarray,
    n_starts: int,
) -> Evidence:
    return Evidence(visits, is_known, _listed(modelled), _listed(observed), n_starts)


def smooth_evidence(
    observed: WeightedOutcomes,
    modelled: WeightedOutcomes,
    clusters: Clusters,
    n_actions: int,
    n_starts: int,
) -> Evidence:
    """A smooth row's weights add up to the number of logged steps near its point."""
    n_pairs = (len(clusters.centres) + 1) * n_actions
    support = np.bincount(modelled.pair, modelled.weight, n_pairs).reshape(-1, n_actions)
    return Evidence(
        support,
        np.zeros(support.shape, bool),
        _listed(modelled),
        _listed(observed),
        n_starts,
        partial(poolings, clusters.centres / clusters.scale),
    )


def _listed(outcomes: WeightedOutcomes) -> ListedOutcomes:
    return ListedOutcomes(*(getattr(outcomes, name) for name in ListedOutcomes._fields))
