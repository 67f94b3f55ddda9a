import numpy as np


def left_feet_down(state):
    return state["left_*_contact"].sum(axis=1)


def level_speed(state, action, next_state):
    return next_state["term.forward"] - abs(next_state["torso_pitch"])


def restless(state):
    """Return an action for each row or, as here, the probability of each action."""
    return np.full((len(state.array), 16), 1 / 16)
