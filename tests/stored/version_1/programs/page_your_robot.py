import robomdp
from robomdp.robots.blueprint import outward_hip

hips = outward_hip(0.084, 0.063), outward_hip(0, 0.082), outward_hip(-0.084, 0.063)
started = robomdp.init(robomdp.Blueprint(0.043, 0.08, 0.134, hips), mass_kg=1.8, out="my.toml")
print(started.walks, [trial.speed_m_s for trial in started.trials])
