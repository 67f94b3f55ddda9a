"""Emulated bus servos. They share no table and no codec with the drivers, and so can test them."""

import math
from functools import partial

from firmware_sim.bus.adapter import EmulatedBus
from firmware_sim.bus.dynamixel import AX12A, XL330, XL430
from firmware_sim.bus.sts import STS3215, STS3215For12V

# Each kind of servo, by the highest supply voltage for which an owner would choose it.
feetech = partial(EmulatedBus, {8: STS3215, math.inf: STS3215For12V})
dynamixel_ax = partial(EmulatedBus, {math.inf: AX12A})
dynamixel_x = partial(EmulatedBus, {6: XL330, math.inf: XL430})
