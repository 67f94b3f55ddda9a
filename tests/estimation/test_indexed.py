from collections import Counter

import numpy as np

from robomdp.estimation.indexed import IndexedTransitions, indexed_transitions
from robomdp.logs.transitions import Transitions
from tests.estimation.logs import HEADER, cart


def test_indexed_transitions_add_up_to_the_model():
    rows = Transitions.from_columns(cart().columns() | {"late": np.arange(400) % 7 == 0})
    model, batches = indexed_transitions((HEADER, rows), bins={"x": 40}, history=1)
    indexed = IndexedTransitions.join(list(batches()))
    assert indexed.episode.tolist() == (np.arange(400) // 10).tolist()
    assert list(indexed.columns) == ["action_probability", "x", "v", "ahead"]
    kept = indexed[indexed.is_counted]
    pairs = kept.state * model.n_actions + kept.action
    assert Counter(zip(pairs, kept.next_state, strict=True)) == dict(model.N.todok().items())


def test_columns_outside_the_state_are_included_except_next_step_values(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(
        "state,Speed,next_speed,floor,next_state\nz,1.5,2,wet,a\na,,3,dry,z\nz,2,4,wet,z\n"
    )
    model, batches = indexed_transitions(path)
    (indexed,) = batches()
    assert [model.states[s] for s in indexed.state] == ["z", "a", "z"]
    np.testing.assert_equal(
        indexed.columns, {"speed": [1.5, np.nan, 2], "floor": [0, 1, 0], "state": [1, 0, 1]}
    )
