import pytest
from hypothesis import given
from hypothesis import strategies as st

from robomdp.driving.keys import KeyControls


def after(*presses):
    controls = KeyControls()
    for key, at_s in presses:
        controls.press(key, at_s)
    return controls.read()


@pytest.mark.parametrize(
    ("presses", "shares"),
    [
        ([("W", 0)], (1, 0, 0)),
        ([("down", 0)], (-1, 0, 0)),
        ([("right", 0)], (0, 0, -1)),
        ([("w", 0), ("a", 0.3), ("a", 0.96), ("a", 1)], (1, 0, 1)),  # only the last key repeats
        ([("w", 0), ("a", 0.3), ("w", 0.6)], (1, 0, 0)),
        ([("a", 0), ("w", 0.05)], (1, 0, 1)),
        ([("w", 0), ("c", 0.3), ("d", 0.6)], (1, -1, -1)),
        ([("w", 0), ("a", 1)], (0, 0, 1)),  # it has come to stand, and turns on the spot
        ([("w", 0), (" ", 0.1), ("a", 0.2)], (0, 0, 1)),
        ([("w", 0), ("+", 0.1)], (1, 0, 0)),
        ([("w", 0), ("a", 0.65)], (0, 0, 1)),  # it may be standing already
    ],
)
def test_what_keys_ask_for(presses, shares):
    assert after(*presses).shares == shares


@pytest.mark.parametrize("key", ["x", "\n", "\x1b", "5", "+", "-"])
def test_other_keys_renew_nothing(key):
    assert after(("w", 0), (key, 0.5)).at_s == 0


@given(st.lists(st.sampled_from("wasdzc +-"), min_size=1))
def test_shares_and_throttle_stay_in_range(keys):
    asked = after(*((key, 0.1 * number) for number, key in enumerate(keys)))
    assert set(asked.shares) <= {-1, 0, 1}
    assert 0.2 <= asked.throttle <= 1
    assert asked.at_s <= 0.1 * (len(keys) - 1)
