from robomdp import MarkovChain

day = MarkovChain(
    [[0, 0.1, 0.9], [0, 0, 1], [0.95, 0, 0.05]], states=["Home", "Late", "Work"], start={"Home": 1}
)
day.sample(steps=5, seed=0).states
day.probability(["Home", "Late", "Work"])  # 0.1, given the first state
day.distribution(steps=2)  # [0.855, 0, 0.145]
day.stationary_distribution()  # [0.465, 0.046, 0.489]
from robomdp import MarkovRewardProcess
from robomdp.mdp import examples

paid = MarkovRewardProcess(day.P, states=day.states, arrival_reward={"Late": -5, "Work": 1})
paid.evaluate(discount=0.9).value("Home")

term = examples.student_reward_process()
term.sample(steps=100, seed=0).discounted_return(0.9)
term.evaluate(discount=0.9).value("Class 1")  # -5.0127, the mean of such returns
from robomdp import FiniteMDP

commute = FiniteMDP.from_outcomes(
    [
        ("Home", "bus", "Late", 0.4, -1),
        ("Home", "bus", "Late", 0.4, -4),
        ("Home", "bus", "Work", 0.2, 5),
        ("Home", "underground", "Late", 0.1, -5),
        ("Home", "underground", "Work", 0.9, 1),
        ("Late", "arrive", "Work", 1, 0),
        ("Work", "bus", "Home", 1, 5),
        ("Work", "underground", "Home", 1, 1),
    ],
    start={"Home": 1},
)
commute.successors("Home", "bus")  # {"Late": 0.8, "Work": 0.2}
commute.reward("Home", "bus")  # -1
import gymnasium

small = FiniteMDP(P=[[[0.5, 0.5], [0, 1]], [[0.8, 0.2], [0.1, 0.9]]], R=[[5, 10], [-1, 2]])
lake = FiniteMDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))
from robomdp import evaluate
from robomdp.mdp import probability, sample

habit = {"Home": {"bus": 0.5, "underground": 0.5}, "Work": "bus"}
found = evaluate(commute, habit, discount=0.9)
found.values, found.q  # V[s] and Q[s, a]; Q is -inf where an action is not offered
found.objective  # J: the value expected from the start
found.occupancy  # [s, a]: the sum over t of 0.9 ** t times the chance of s and a at step t

trip = sample(commute, habit, steps=4, seed=0)
probability(commute, habit, trip.states, trip.actions)

process = MarkovRewardProcess.under(commute, habit)  # fixing a policy leaves a reward process
process.P, process.R
from robomdp import solve

best = solve(examples.slippery_grid(["...G", ".#.P", "S..."], slip=0.2), discount=0.95)
best.action((2, 0)), best.value((2, 0)), best.error_bound
best.values, best.q, best.policy  # the policy holds -1 where a state has no action

solve(examples.student(), discount=1).action("Class 3")  # "Study"
solve(examples.forest(), discount=0.9, horizon=3).action(1, step=2)  # "cut"
solve(examples.forest(), criterion="average").gain  # 3.24
import robomdp

forest = examples.forest()
with robomdp.LogTransitions(robomdp.FiniteEnv(forest, max_steps=50), "forest-log") as env:
    robomdp.mdp.q_learning(env, discount=0.9, steps=5_000, epsilon=1, seed=0)
model = robomdp.estimate("forest-log")
solve(model, discount=0.9).values - solve(forest, discount=0.9).values
from robomdp.mdp import monte_carlo, q_learning, sarsa, td_zero

env = robomdp.FiniteEnv(examples.student())
monte_carlo(env, "uniform", discount=1, steps=5_000, seed=0).values  # {observation: value}
td_zero(env, "uniform", discount=1, steps=5_000, seed=0).values
sarsa(env, discount=1, steps=5_000, epsilon=0.1, seed=0).q

with robomdp.CellObservation(gymnasium.make("robomdp/Hexapod-v0")) as hexapod:
    q_learning(hexapod, discount=0.9, steps=100, seed=0).policy  # {cell: action}
