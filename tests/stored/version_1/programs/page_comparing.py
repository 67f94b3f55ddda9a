import robomdp

robomdp.run("tripod", epsilon=0.3, steps=1000, seed=0, log="intact")
damage = {"simulation": {"disabled_legs": ["left_front"]}}
robomdp.run("tripod", epsilon=0.3, steps=1000, seed=1, log="damaged", config=damage)

found = robomdp.compare("intact", "damaged")
print(found.verdict, found.leg)  # different left_front
print(found.differences[0])
print(found.places[0])
print(found.value)
