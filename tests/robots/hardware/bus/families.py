"""What the tests of each family of servos share."""

import numpy as np
import pytest

from robomdp.robots.hardware.driver import ServoRange

STS, AX, X = FAMILIES = ["feetech", "dynamixel-ax", "dynamixel-x"]
IDS = list(range(1, 19))
ONE = np.array([0]), np.array([True])
each_family = pytest.mark.parametrize("name", FAMILIES)


def armed(driver):
    top = driver.device.count_range[1]
    driver.arm(
        {i: ServoRange(f"joint {i}", top // 4, 3 * top // 4, None) for i in driver.device.channels}
    )
    return dict.fromkeys(driver.device.channels, top // 2)


def failures(results):
    return {f.check: f.detail for f in results if not f.passed and f.check != "calibration"}
