"""Pimoroni's `servo`, writing each set of pulses that it loads as a line of pulses.txt."""


class servo2040:
    SERVO_1, SERVO_18, NUM_SERVOS = 0, 17, 18
    ADC_ADDR_0, ADC_ADDR_1, ADC_ADDR_2, USER_SW, SHARED_ADC = 22, 24, 25, 23, 29
    SENSOR_1_ADDR, NUM_SENSORS, VOLTAGE_SENSE_ADDR, CURRENT_SENSE_ADDR = 0, 6, 6, 7
    VOLTAGE_GAIN, CURRENT_GAIN, SHUNT_RESISTOR, CURRENT_OFFSET = 3.9 / 13.9, 69, 0.003, -0.02


class ServoCluster:
    def __init__(self, pio, sm, pins):
        self.pulses = [0] * len(pins)

    def pulse(self, servo, pulse, load=True):
        self.pulses[servo] = pulse

    def load(self):
        with open("pulses.txt", "a") as file:  # noqa: PTH123
            print(*self.pulses, file=file)
