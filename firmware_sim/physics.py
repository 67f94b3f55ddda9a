"""The robot behind a virtual board: servos that can be switched off, a battery and a floor."""

import numpy as np

from robomdp.config import Config
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.driver import hardware_of
from robomdp.robots.hardware.poses import rest_pose
from robomdp.robots.sim.engines import default_engine, open_simulator

_CHARGED = 1.23  # times the lowest voltage: 7.4 V over 6 V
_COLLAPSED = 0.4  # times the lowest voltage, in a brown-out
_HOLDING_A = 0.08  # of one servo at rest
_A_PER_RAD_S = 0.1  # of one servo, on top of that
_MOTOR_ITERATIONS = 40  # with fewer, limp joints of the motor model creep in pybullet
_ONLY_ROBOT = np.array([0])


class Physics:
    """A simulated robot that starts lying on the floor, limp. Its conditions are drawn once.

    Each `advance` takes `step_s`. `pose` and `true_angles_rad` are exact. `angles_rad`,
    `velocities_rad_s`, `tilt_rad`, `feet_down` and `loads` are what its sensors read.
    """

    def __init__(self, config: Config, body: Body, seed: int) -> None:
        simulation = config.simulation
        self._hardware = hardware_of(config)
        self._body = body
        self._max_torque_nm = config.servo.per_joint(body.joint_names).max_torque_nm
        self.step_s = config.timing.tick_s / simulation.physics_steps_per_tick
        # Goals may arrive at any moment, so each of the config's physics steps is a tick here.
        solver = {"physics_steps_per_tick": 1}
        if config.servo.has_motor_model:
            solver["solver_iterations"] = max(simulation.solver_iterations, _MOTOR_ITERATIONS)
        fine = {
            "timing": config.timing.model_copy(update={"tick_s": self.step_s}),
            "simulation": simulation.model_copy(update=solver),
        }
        self._simulator = open_simulator(default_engine(), config.model_copy(update=fine), body)
        rest_rad = rest_pose(body, self._hardware.crouch, body.lower_rad, body.upper_rad)
        self._simulator.place(0, seed, rest_rad)
        self.true_angles_rad = self._simulator.servos.angles_rad[0].copy()
        self.goals_rad = rest_rad
        self.max_acceleration_rad_s2: np.ndarray | None = None  # if servos have ramps of their own
        self.powered = np.zeros(len(rest_rad), bool)
        self.browned_out = False
        self.sag_v = 0.0
        self.stall_a = 0.0
        self.eeproms: list[bytearray] = []  # of bus servos: what a restart does not wipe
        self._loads: np.ndarray | None = None
        self._held_pose: np.ndarray | None = None
        self.advance()

    @property
    def voltage_v(self) -> float:
        share = _COLLAPSED if self.browned_out else _CHARGED
        return max(0, share * self._hardware.min_voltage_v - self.sag_v)

    @property
    def current_a(self) -> float:
        draws_a = _HOLDING_A + _A_PER_RAD_S * np.abs(self.velocities_rad_s[self.powered])
        return float(draws_a.sum()) + self.stall_a * bool(self.powered.any())

    @property
    def loads(self) -> np.ndarray:
        """Each motor's torque, as a share of its stall torque.

        For rigid servos it is the torque that balances the floor's upward push on each foot.
        """
        if self._loads is None:  # worked out on demand, since boards have no use for it
            self._loads = (self._torques_nm() / self._max_torque_nm).clip(-1, 1)
        return self._loads

    def _torques_nm(self) -> np.ndarray:
        if self._truth.motor_torques_nm is not None:
            return self._truth.motor_torques_nm[0, 0]
        lever_arms_m = self._body.jacobian(self.true_angles_rad)[:, 2]
        return -lever_arms_m * self._truth.foot_forces_n[0, 0, self._body.leg_of_joint]

    def lift(self, height_m: float) -> None:
        """Hold the torso this much higher than it is. With 0, let go."""
        self._held_pose = self.pose + np.array([0, 0, height_m, 0, 0, 0]) if height_m else None

    def overturn(self) -> None:
        """Drop the robot on its back, from just high enough for its knees."""
        x_m, y_m, z_m, *_, yaw_rad = self.pose
        self._simulator.engine.put_torso(0, np.array([x_m, y_m, 1.5 * z_m, np.pi, 0, yaw_rad]))

    def move_aside(self, distance_m: float) -> None:
        self._simulator.engine.put_torso(0, self.pose + np.array([0, distance_m, 0, 0, 0, 0]))

    def advance(self) -> None:
        if self._held_pose is not None:
            self._simulator.engine.put_torso(0, self._held_pose)
        servos = self._simulator.servos
        if self.max_acceleration_rad_s2 is not None:
            servos.max_acceleration_rad_s2 = self.max_acceleration_rad_s2
        driven = self.powered & (not self.browned_out)
        servos.place((0, ~driven), self.true_angles_rad[~driven])
        present_rad = self.true_angles_rad - self._simulator.zero_errors_rad[0]
        targets_rad = np.where(driven, self.goals_rad, present_rad)
        truth = self._simulator.drive(targets_rad[None, None], driven)
        self.true_angles_rad = truth.angles_rad[0, 0]
        self.pose = truth.pose[0, 0]
        self._truth = truth
        self._loads = None
        sensed = self._simulator.read(_ONLY_ROBOT, truth)
        self.angles_rad = sensed["angles"][0, 0]
        self.velocities_rad_s = sensed["velocities"][0, 0]
        self.tilt_rad = sensed["tilt"][0, 0]
        self.feet_down = sensed["contacts"][0, 0]
