"""Real robots on a serial port.

| Part | Job |
|---|---|
| `robot` | the `Robot` that a program uses |
| `process` | the device process, which owns the port and lowers the robot when the program ends |
| `controller` | what runs in that process: standing up, walking and lying down |
| `driver`, `drivers` | the interface to one kind of board or servo, and the built-in drivers |
| `setup` | doctor, calibration and flashing. Nothing else here imports it |
"""
