import numpy as np

from robomdp.logs.reader import open_log
from robomdp.logs.transitions import Transitions


def read_log(folder):
    return Transitions.join([batch for file in open_log(folder) for batch in file])


def assert_same_trajectory(first, second):
    """Bit for bit in every column but the episode ids, which are drawn anew for each run."""
    np.testing.assert_equal(first.columns() | {"episode": 0}, second.columns() | {"episode": 0})
