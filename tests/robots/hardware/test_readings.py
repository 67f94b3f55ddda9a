import numpy as np
import pytest

from robomdp.robots.channels import standard_channels
from robomdp.robots.hardware.calibration import nominal_calibration
from robomdp.robots.hardware.driver import Reading
from robomdp.robots.hardware.readings import StepReadings
from robomdp.robots.hardware.wiring import Wiring

NAN = np.nan


@pytest.fixture
def step(body, device):
    wiring = Wiring(nominal_calibration(body, device, 600.0), body, device, feet=True)
    return StepReadings(wiring, ticks=4)


def test_at_a_tick_with_no_reading_numbers_are_nan_and_contacts_are_the_next_readings(step):
    step.start_s = 10.0
    step.add(1, Reading((True,) * 6, current_a=2), received_at_s=10.04)
    step.convert()
    step.add_partial(2, Reading(voltage_v=7))
    step.add(3, Reading((False,) * 6, current_a=3), received_at_s=10.08)
    readings = step.finish([])
    np.testing.assert_array_equal(readings["current"].ravel(), [NAN, 2, NAN, 3])
    np.testing.assert_array_equal(readings["voltage"].ravel(), [NAN, NAN, 7, NAN])
    np.testing.assert_allclose(readings["reading_time"].ravel(), [NAN, 0.04, NAN, 0.08])
    assert readings["contacts"].dtype == bool
    assert readings["contacts"][0, :, 0].tolist() == [True, True, False, False]


def test_a_channel_that_was_never_read_is_nan_and_an_unexpected_one_is_kept(step, body):
    step.add(3, Reading((True,) * 6, tilt_rad=(0.1, 0.2)), received_at_s=0)
    readings = step.finish([standard_channels(body)["voltage"]])
    np.testing.assert_array_equal(readings["voltage"], np.full((1, 4, 1), NAN))
    assert readings["tilt"][0, -1].tolist() == [0.1, 0.2]
