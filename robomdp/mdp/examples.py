"""Small problems with known answers, to learn from and to test against."""

from collections.abc import Iterator, Sequence

from robomdp.errors import ConfigError
from robomdp.mdp import inputs
from robomdp.mdp.chains import MarkovChain, MarkovRewardProcess
from robomdp.mdp.finite import FiniteMDP
from robomdp.mdp.outcomes import Outcome
from robomdp.mdp.pomdp import FinitePOMDP

MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}


def commute_chain() -> MarkovChain:
    """A day that goes from home to work, sometimes late, and back."""
    return MarkovChain(
        [[0, 0.1, 0.9], [0, 0, 1], [0.95, 0, 0.05]], ["Home", "Late", "Work"], start={"Home": 1}
    )


def commute() -> FiniteMDP:
    """The commute with a choice of transport, and rewards that are random."""
    return FiniteMDP.from_outcomes(
        [
            ("Home", "bus", "Late", 0.4, -1),
            ("Home", "bus", "Late", 0.4, -4),
            ("Home", "bus", "Work", 0.2, 5),
            ("Home", "underground", "Late", 0.1, -5),
            ("Home", "underground", "Work", 0.9, 1),
            ("Late", "arrive", "Work", 1, 0),
            ("Work", "stay", "Work", 0.5, -1),
            ("Work", "stay", "Work", 0.5, 1),
            ("Work", "bus", "Home", 1, 5),
            ("Work", "underground", "Home", 1, 1),
        ],
        start={"Home": 1},
    )


def tiger() -> FinitePOMDP:
    """A tiger is behind one of two doors (Kaelbling, Littman and Cassandra, 1998).

    Listening costs 1 and is right 85% of the time. Opening a door starts the problem afresh.
    """
    afresh = [0.5, 0.5]
    mdp = FiniteMDP(
        P=[[[1, 0], afresh, afresh], [[0, 1], afresh, afresh]],
        R=[[-1, -100, 10], [-1, 10, -100]],
        states=["tiger left", "tiger right"],
        actions=["listen", "open left", "open right"],
        start=afresh,
    )
    heard = [[[0.85, 0.15], [0.15, 0.85]], [afresh, afresh], [afresh, afresh]]
    return FinitePOMDP(mdp, heard, ["hear left", "hear right"])


def student_reward_process() -> MarkovRewardProcess:
    """The student of lecture 2 in David Silver's course on reinforcement learning."""
    return MarkovRewardProcess.from_outcomes(
        [
            ("Class 1", "Class 2", 0.5, -2),
            ("Class 1", "Facebook", 0.5, -2),
            ("Class 2", "Class 3", 0.8, -2),
            ("Class 2", "Sleep", 0.2, -2),
            ("Class 3", "Pass", 0.6, -2),
            ("Class 3", "Pub", 0.4, -2),
            ("Pass", "Sleep", 1, 10),
            ("Pub", "Class 1", 0.2, 1),
            ("Pub", "Class 2", 0.4, 1),
            ("Pub", "Class 3", 0.4, 1),
            ("Facebook", "Facebook", 0.9, -1),
            ("Facebook", "Class 1", 0.1, -1),
        ],
        terminal=["Sleep"],
        start={"Class 1": 1},
    )


def student() -> FiniteMDP:
    """The student of the same lecture as a decision process."""
    return FiniteMDP.from_outcomes(
        [
            ("Class 1", "Study", "Class 2", 1, -2),
            ("Class 1", "Facebook", "Facebook", 1, -1),
            ("Class 2", "Study", "Class 3", 1, -2),
            ("Class 2", "Sleep", "Sleep", 1, 0),
            ("Class 3", "Study", "Sleep", 1, 10),
            ("Class 3", "Pub", "Class 1", 0.2, 1),
            ("Class 3", "Pub", "Class 2", 0.4, 1),
            ("Class 3", "Pub", "Class 3", 0.4, 1),
            ("Facebook", "Facebook", "Facebook", 1, -1),
            ("Facebook", "Quit", "Class 1", 1, 0),
        ],
        terminal=["Sleep"],
        start={"Class 1": 1},
    )


def forest(
    ages: int = 3, fire: float = 0.1, old_growth: float = 4, old_timber: float = 2
) -> FiniteMDP:
    """Wait while a forest ages and may burn down, or cut it. States are ages, from 0.

    Before the oldest age, waiting pays 0 and cutting pays 1, except at age 0.

    Args:
        ages: The number of states, at least 2.
        fire: The probability of a fire in each step of waiting.
        old_growth: The reward for waiting at the oldest age.
        old_timber: The reward for cutting at the oldest age.

    Example:
        >>> round(robomdp.solve(robomdp.mdp.examples.forest(), criterion="average").gain, 2)
        3.24
    """
    oldest = inputs.whole_number("ages", ages, least=2) - 1
    fire = inputs.fraction("fire", fire)
    outcomes = []
    for age in range(ages):
        waiting = old_growth if age == oldest else 0
        cutting = old_timber if age == oldest else min(age, 1)
        outcomes += [
            (age, "wait", min(age + 1, oldest), 1 - fire, waiting),
            (age, "wait", 0, fire, waiting),
            (age, "cut", 0, 1, cutting),
        ]
    return FiniteMDP.from_outcomes(outcomes, start={0: 1})


def slippery_grid(
    layout: Sequence[str] = ("...G", ".#.P", "S..."),
    slip: float = 0.2,
    step: float = -0.1,
    goal: float = 10,
    pit: float = -10,
) -> FiniteMDP:
    """Walk to a goal G past pits P and walls #, from S. States are (row, column).

    The cell that a move lands in decides the reward. Goals and pits end the episode.

    Args:
        layout: The rows of the grid, with "." for a free cell.
        slip: The probability that a move goes in one of the other three directions.
        step: The reward for landing in a free cell.
        goal: The reward for reaching a goal.
        pit: The reward for falling into a pit.

    Example:
        >>> grid = robomdp.mdp.examples.slippery_grid(["S.G"])
        >>> robomdp.solve(grid, discount=0.9).action((0, 0))
        'right'
    """
    slip = inputs.fraction("slip", slip)
    lines = layout.split() if isinstance(layout, str) else layout
    cells = {
        (row, column): mark
        for row, line in enumerate(lines)
        for column, mark in enumerate(line)
        if mark != "#"
    }
    unknown_marks = set(cells.values()) - set(".SGP")
    if unknown_marks:
        raise ConfigError(f"The layout holds {min(unknown_marks)!r}. Use only . S G P and #.")
    rewards = {".": step, "S": step, "G": goal, "P": pit}
    free = [cell for cell, mark in cells.items() if mark in ".S"]

    def outcomes() -> Iterator[Outcome]:
        for cell in free:
            for intended in MOVES:
                for move, (down, right) in MOVES.items():
                    landing = (cell[0] + down, cell[1] + right)
                    landing = landing if landing in cells else cell
                    probability = 1 - slip if move == intended else slip / 3
                    reward = rewards[cells[landing]]
                    yield Outcome(cell, intended, landing, probability, reward)

    starts = [cell for cell in free if cells[cell] == "S"] or free
    return FiniteMDP.from_outcomes(
        outcomes(),
        states=list(cells),
        terminal=[cell for cell, mark in cells.items() if mark in "GP"],
        start={cell: 1 / len(starts) for cell in starts},
    )
