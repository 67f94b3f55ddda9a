import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robomdp.logs.episodes import EpisodeCounter

BATCH = st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=1, max_size=12)


@pytest.mark.slow
@given(st.lists(BATCH, max_size=4))
def test_episodes_are_numbered_as_a_plain_loop_would(batches):
    counter, under_way, episodes = EpisodeCounter(), {}, 0
    for batch in batches:
        expected = []
        for name, ends in batch:
            if name not in under_way:
                under_way[name], episodes = (episodes, 0), episodes + 1
            number, step = under_way.pop(name)
            expected.append((number, step))
            if not ends:
                under_way[name] = number, step + 1
        ids, ends = map(np.array, zip(*batch, strict=True))
        assert list(zip(*counter.number(ids, ends), strict=True)) == expected
