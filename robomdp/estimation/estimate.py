"""From any source of transitions to a model."""

from typing import Unpack

from robomdp.estimation.data import prepare_data
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.options import EstimateOptions
from robomdp.estimation.signatures import EstimateKeywords, TransitionSource, documents_options


@documents_options(EstimateOptions)
def estimate(source: TransitionSource, **keywords: Unpack[EstimateKeywords]) -> EstimatedModel:
    """Estimate a finite MDP's transition probabilities and rewards from logged transitions.

    An option that names a column defaults to the column's usual name, if the table has it.
    Give "" to ignore such a column.

    Args:
        source: A log folder; a CSV, TSV, JSON Lines, Parquet, Feather, xlsx, npz or HDF5 file; a
            ROS bag or MCAP file; a LeRobot or Minari data set; a pandas, Polars or Arrow table; a
            dict of columns; a `(Header, Transitions)` pair; or a list of these.

    Returns:
        The model, with the counts that it rests on.

    Example:
        >>> table = {
        ...     "state": ["home", "late", "home"],
        ...     "action": ["bus", "walk", "bus"],
        ...     "reward": [-1, 0, 5],
        ...     "next_state": ["late", "work", "work"],
        ... }
        >>> model = robomdp.estimate(table)
        >>> model.successors("home", "bus")
        {'late': 0.5, 'work': 0.5}
        >>> model.reward("home", "bus")
        2.0
    """
    return EstimatedModel.from_data(prepare_data(source, keywords))
