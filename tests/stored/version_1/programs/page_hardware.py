import robomdp
from firmware_sim import VirtualDevice

config = robomdp.load_config("servo2040")
with VirtualDevice(config) as device:
    device.inject("lost", 0.01)
    robomdp.run("tripod", robot=device.port, config=config, steps=8)
    print(device.snapshot().pose)  # x, y, z, roll, pitch, yaw
