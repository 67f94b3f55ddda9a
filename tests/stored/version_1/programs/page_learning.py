import robomdp

learned = robomdp.learn("walk", 150, robot="mujoco", seed=0, trial_steps=100)
print(learned.trial.speed, learned.trial.predicted_return, learned.trial.discounted_return)
print(learned.model.n_states, learned.curve[-1])
