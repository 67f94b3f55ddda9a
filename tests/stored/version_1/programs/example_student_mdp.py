"""Solve a small MDP exactly, then see how near Q-learning gets from experience alone."""

from robomdp.mdp import FiniteEnv, examples, q_learning, solve

student = examples.student()
best = solve(student, discount=1)
learned = q_learning(FiniteEnv(student), discount=1, steps=20_000, epsilon=0.3, seed=0)

print(f"{'State':10}{'Action':10}{'Exact':>8}{'Learned':>9}")
for s, q in sorted(learned.q.items()):
    state = student.states[s]
    for action in student.available_actions(state):
        exact, estimate = best.action_value(state, action), q[student.action_index(action)]
        print(f"{state:10}{action:10}{exact:8.2f}{estimate:9.2f}")
