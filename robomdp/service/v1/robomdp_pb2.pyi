from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DescribeRequest(_message.Message):
    __slots__ = ("action_set",)
    ACTION_SET_FIELD_NUMBER: _ClassVar[int]
    action_set: str
    def __init__(self, action_set: _Optional[str] = ...) -> None: ...

class Description(_message.Message):
    __slots__ = ("robot", "real_time", "state", "action_set", "action_names", "action_components", "gaits", "features", "reward_terms", "feet", "tick_s", "ticks_per_step", "max_steps", "discount", "max_distance_m", "fingerprint", "log_header_json", "kinematics", "mirror", "channels", "speed_source", "turning_source", "steps", "max_speed_m_s")
    class GaitsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Cycle
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Cycle, _Mapping]] = ...) -> None: ...
    ROBOT_FIELD_NUMBER: _ClassVar[int]
    REAL_TIME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ACTION_SET_FIELD_NUMBER: _ClassVar[int]
    ACTION_NAMES_FIELD_NUMBER: _ClassVar[int]
    ACTION_COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    GAITS_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    REWARD_TERMS_FIELD_NUMBER: _ClassVar[int]
    FEET_FIELD_NUMBER: _ClassVar[int]
    TICK_S_FIELD_NUMBER: _ClassVar[int]
    TICKS_PER_STEP_FIELD_NUMBER: _ClassVar[int]
    MAX_STEPS_FIELD_NUMBER: _ClassVar[int]
    DISCOUNT_FIELD_NUMBER: _ClassVar[int]
    MAX_DISTANCE_M_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    LOG_HEADER_JSON_FIELD_NUMBER: _ClassVar[int]
    KINEMATICS_FIELD_NUMBER: _ClassVar[int]
    MIRROR_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    SPEED_SOURCE_FIELD_NUMBER: _ClassVar[int]
    TURNING_SOURCE_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    MAX_SPEED_M_S_FIELD_NUMBER: _ClassVar[int]
    robot: str
    real_time: bool
    state: _containers.RepeatedCompositeFieldContainer[Quantity]
    action_set: str
    action_names: _containers.RepeatedScalarFieldContainer[str]
    action_components: _containers.RepeatedCompositeFieldContainer[Quantity]
    gaits: _containers.MessageMap[str, Cycle]
    features: _containers.RepeatedCompositeFieldContainer[Feature]
    reward_terms: _containers.RepeatedScalarFieldContainer[str]
    feet: _containers.RepeatedScalarFieldContainer[str]
    tick_s: float
    ticks_per_step: int
    max_steps: int
    discount: float
    max_distance_m: float
    fingerprint: str
    log_header_json: str
    kinematics: Kinematics
    mirror: Mirror
    channels: _containers.RepeatedCompositeFieldContainer[Channel]
    speed_source: str
    turning_source: str
    steps: _containers.RepeatedCompositeFieldContainer[StepAction]
    max_speed_m_s: float
    def __init__(self, robot: _Optional[str] = ..., real_time: bool = ..., state: _Optional[_Iterable[_Union[Quantity, _Mapping]]] = ..., action_set: _Optional[str] = ..., action_names: _Optional[_Iterable[str]] = ..., action_components: _Optional[_Iterable[_Union[Quantity, _Mapping]]] = ..., gaits: _Optional[_Mapping[str, Cycle]] = ..., features: _Optional[_Iterable[_Union[Feature, _Mapping]]] = ..., reward_terms: _Optional[_Iterable[str]] = ..., feet: _Optional[_Iterable[str]] = ..., tick_s: _Optional[float] = ..., ticks_per_step: _Optional[int] = ..., max_steps: _Optional[int] = ..., discount: _Optional[float] = ..., max_distance_m: _Optional[float] = ..., fingerprint: _Optional[str] = ..., log_header_json: _Optional[str] = ..., kinematics: _Optional[_Union[Kinematics, _Mapping]] = ..., mirror: _Optional[_Union[Mirror, _Mapping]] = ..., channels: _Optional[_Iterable[_Union[Channel, _Mapping]]] = ..., speed_source: _Optional[str] = ..., turning_source: _Optional[str] = ..., steps: _Optional[_Iterable[_Union[StepAction, _Mapping]]] = ..., max_speed_m_s: _Optional[float] = ...) -> None: ...

class StepAction(_message.Message):
    __slots__ = ("forward_m", "left_m", "turn_rad", "swinging_group", "allowed")
    FORWARD_M_FIELD_NUMBER: _ClassVar[int]
    LEFT_M_FIELD_NUMBER: _ClassVar[int]
    TURN_RAD_FIELD_NUMBER: _ClassVar[int]
    SWINGING_GROUP_FIELD_NUMBER: _ClassVar[int]
    ALLOWED_FIELD_NUMBER: _ClassVar[int]
    forward_m: float
    left_m: float
    turn_rad: float
    swinging_group: int
    allowed: bool
    def __init__(self, forward_m: _Optional[float] = ..., left_m: _Optional[float] = ..., turn_rad: _Optional[float] = ..., swinging_group: _Optional[int] = ..., allowed: bool = ...) -> None: ...

class Channel(_message.Message):
    __slots__ = ("name", "unit", "components", "source", "per_tick", "dtype")
    NAME_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    COMPONENTS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    PER_TICK_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    name: str
    unit: str
    components: _containers.RepeatedScalarFieldContainer[str]
    source: str
    per_tick: bool
    dtype: str
    def __init__(self, name: _Optional[str] = ..., unit: _Optional[str] = ..., components: _Optional[_Iterable[str]] = ..., source: _Optional[str] = ..., per_tick: bool = ..., dtype: _Optional[str] = ...) -> None: ...

class Kinematics(_message.Message):
    __slots__ = ("stand_feet_m", "stand_rad", "slopes_m_rad", "offsets_m")
    STAND_FEET_M_FIELD_NUMBER: _ClassVar[int]
    STAND_RAD_FIELD_NUMBER: _ClassVar[int]
    SLOPES_M_RAD_FIELD_NUMBER: _ClassVar[int]
    OFFSETS_M_FIELD_NUMBER: _ClassVar[int]
    stand_feet_m: _containers.RepeatedScalarFieldContainer[float]
    stand_rad: _containers.RepeatedScalarFieldContainer[float]
    slopes_m_rad: _containers.RepeatedScalarFieldContainer[float]
    offsets_m: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, stand_feet_m: _Optional[_Iterable[float]] = ..., stand_rad: _Optional[_Iterable[float]] = ..., slopes_m_rad: _Optional[_Iterable[float]] = ..., offsets_m: _Optional[_Iterable[float]] = ...) -> None: ...

class Mirror(_message.Message):
    __slots__ = ("entries", "signs", "offsets", "feet")
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    SIGNS_FIELD_NUMBER: _ClassVar[int]
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    FEET_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedScalarFieldContainer[int]
    signs: _containers.RepeatedScalarFieldContainer[float]
    offsets: _containers.RepeatedScalarFieldContainer[float]
    feet: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, entries: _Optional[_Iterable[int]] = ..., signs: _Optional[_Iterable[float]] = ..., offsets: _Optional[_Iterable[float]] = ..., feet: _Optional[_Iterable[int]] = ...) -> None: ...

class Quantity(_message.Message):
    __slots__ = ("name", "unit", "low", "high", "source")
    NAME_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    name: str
    unit: str
    low: float
    high: float
    source: str
    def __init__(self, name: _Optional[str] = ..., unit: _Optional[str] = ..., low: _Optional[float] = ..., high: _Optional[float] = ..., source: _Optional[str] = ...) -> None: ...

class Cycle(_message.Message):
    __slots__ = ("actions",)
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    actions: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, actions: _Optional[_Iterable[int]] = ...) -> None: ...

class Feature(_message.Message):
    __slots__ = ("name", "weights", "edges")
    class WeightsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    EDGES_FIELD_NUMBER: _ClassVar[int]
    name: str
    weights: _containers.ScalarMap[str, float]
    edges: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, name: _Optional[str] = ..., weights: _Optional[_Mapping[str, float]] = ..., edges: _Optional[_Iterable[float]] = ...) -> None: ...

class ControlRequest(_message.Message):
    __slots__ = ("open", "reset", "step", "discard", "retrace", "stop_for_carrying")
    OPEN_FIELD_NUMBER: _ClassVar[int]
    RESET_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    DISCARD_FIELD_NUMBER: _ClassVar[int]
    RETRACE_FIELD_NUMBER: _ClassVar[int]
    STOP_FOR_CARRYING_FIELD_NUMBER: _ClassVar[int]
    open: Open
    reset: Reset
    step: Step
    discard: Empty
    retrace: Empty
    stop_for_carrying: Empty
    def __init__(self, open: _Optional[_Union[Open, _Mapping]] = ..., reset: _Optional[_Union[Reset, _Mapping]] = ..., step: _Optional[_Union[Step, _Mapping]] = ..., discard: _Optional[_Union[Empty, _Mapping]] = ..., retrace: _Optional[_Union[Empty, _Mapping]] = ..., stop_for_carrying: _Optional[_Union[Empty, _Mapping]] = ...) -> None: ...

class ControlReply(_message.Message):
    __slots__ = ("opened", "started", "stepped", "done", "error")
    OPENED_FIELD_NUMBER: _ClassVar[int]
    STARTED_FIELD_NUMBER: _ClassVar[int]
    STEPPED_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    opened: Opened
    started: Started
    stepped: Stepped
    done: Empty
    error: Error
    def __init__(self, opened: _Optional[_Union[Opened, _Mapping]] = ..., started: _Optional[_Union[Started, _Mapping]] = ..., stepped: _Optional[_Union[Stepped, _Mapping]] = ..., done: _Optional[_Union[Empty, _Mapping]] = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class Empty(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Open(_message.Message):
    __slots__ = ("action_set", "robots", "packed", "policy_name", "policy_file")
    ACTION_SET_FIELD_NUMBER: _ClassVar[int]
    ROBOTS_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    POLICY_NAME_FIELD_NUMBER: _ClassVar[int]
    POLICY_FILE_FIELD_NUMBER: _ClassVar[int]
    action_set: str
    robots: int
    packed: bool
    policy_name: str
    policy_file: bytes
    def __init__(self, action_set: _Optional[str] = ..., robots: _Optional[int] = ..., packed: bool = ..., policy_name: _Optional[str] = ..., policy_file: _Optional[bytes] = ...) -> None: ...

class Opened(_message.Message):
    __slots__ = ("world", "description", "at_distance_limit")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    AT_DISTANCE_LIMIT_FIELD_NUMBER: _ClassVar[int]
    world: int
    description: Description
    at_distance_limit: bool
    def __init__(self, world: _Optional[int] = ..., description: _Optional[_Union[Description, _Mapping]] = ..., at_distance_limit: bool = ...) -> None: ...

class Reset(_message.Message):
    __slots__ = ("seeds", "mask", "unless_stopped", "brought_back", "no_time_limit", "steered")
    SEEDS_FIELD_NUMBER: _ClassVar[int]
    MASK_FIELD_NUMBER: _ClassVar[int]
    UNLESS_STOPPED_FIELD_NUMBER: _ClassVar[int]
    BROUGHT_BACK_FIELD_NUMBER: _ClassVar[int]
    NO_TIME_LIMIT_FIELD_NUMBER: _ClassVar[int]
    STEERED_FIELD_NUMBER: _ClassVar[int]
    seeds: _containers.RepeatedScalarFieldContainer[int]
    mask: _containers.RepeatedScalarFieldContainer[bool]
    unless_stopped: bool
    brought_back: bool
    no_time_limit: bool
    steered: bool
    def __init__(self, seeds: _Optional[_Iterable[int]] = ..., mask: _Optional[_Iterable[bool]] = ..., unless_stopped: bool = ..., brought_back: bool = ..., no_time_limit: bool = ..., steered: bool = ...) -> None: ...

class Started(_message.Message):
    __slots__ = ("states", "cells", "episodes", "at_distance_limit")
    STATES_FIELD_NUMBER: _ClassVar[int]
    CELLS_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    AT_DISTANCE_LIMIT_FIELD_NUMBER: _ClassVar[int]
    states: _containers.RepeatedScalarFieldContainer[float]
    cells: _containers.RepeatedScalarFieldContainer[int]
    episodes: _containers.RepeatedScalarFieldContainer[int]
    at_distance_limit: bool
    def __init__(self, states: _Optional[_Iterable[float]] = ..., cells: _Optional[_Iterable[int]] = ..., episodes: _Optional[_Iterable[int]] = ..., at_distance_limit: bool = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("actions", "targets", "probabilities", "last", "commands", "input_time_s", "beliefs")
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    COMMANDS_FIELD_NUMBER: _ClassVar[int]
    INPUT_TIME_S_FIELD_NUMBER: _ClassVar[int]
    BELIEFS_FIELD_NUMBER: _ClassVar[int]
    actions: _containers.RepeatedScalarFieldContainer[int]
    targets: _containers.RepeatedScalarFieldContainer[float]
    probabilities: _containers.RepeatedScalarFieldContainer[float]
    last: bool
    commands: _containers.RepeatedScalarFieldContainer[float]
    input_time_s: float
    beliefs: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, actions: _Optional[_Iterable[int]] = ..., targets: _Optional[_Iterable[float]] = ..., probabilities: _Optional[_Iterable[float]] = ..., last: bool = ..., commands: _Optional[_Iterable[float]] = ..., input_time_s: _Optional[float] = ..., beliefs: _Optional[_Iterable[float]] = ...) -> None: ...

class Stepped(_message.Message):
    __slots__ = ("states", "cells", "rewards", "terminated", "truncated", "durations_s", "late", "speeds_m_s", "reward_terms", "contacts", "poses", "at_distance_limit", "channels", "packed", "actions", "targets", "conditions")
    class ChannelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    STATES_FIELD_NUMBER: _ClassVar[int]
    CELLS_FIELD_NUMBER: _ClassVar[int]
    REWARDS_FIELD_NUMBER: _ClassVar[int]
    TERMINATED_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    DURATIONS_S_FIELD_NUMBER: _ClassVar[int]
    LATE_FIELD_NUMBER: _ClassVar[int]
    SPEEDS_M_S_FIELD_NUMBER: _ClassVar[int]
    REWARD_TERMS_FIELD_NUMBER: _ClassVar[int]
    CONTACTS_FIELD_NUMBER: _ClassVar[int]
    POSES_FIELD_NUMBER: _ClassVar[int]
    AT_DISTANCE_LIMIT_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    CONDITIONS_FIELD_NUMBER: _ClassVar[int]
    states: _containers.RepeatedScalarFieldContainer[float]
    cells: _containers.RepeatedScalarFieldContainer[int]
    rewards: _containers.RepeatedScalarFieldContainer[float]
    terminated: _containers.RepeatedScalarFieldContainer[bool]
    truncated: _containers.RepeatedScalarFieldContainer[bool]
    durations_s: _containers.RepeatedScalarFieldContainer[float]
    late: _containers.RepeatedScalarFieldContainer[bool]
    speeds_m_s: _containers.RepeatedScalarFieldContainer[float]
    reward_terms: _containers.RepeatedScalarFieldContainer[float]
    contacts: bytes
    poses: _containers.RepeatedScalarFieldContainer[float]
    at_distance_limit: bool
    channels: _containers.ScalarMap[str, bytes]
    packed: bytes
    actions: _containers.RepeatedScalarFieldContainer[int]
    targets: _containers.RepeatedScalarFieldContainer[float]
    conditions: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, states: _Optional[_Iterable[float]] = ..., cells: _Optional[_Iterable[int]] = ..., rewards: _Optional[_Iterable[float]] = ..., terminated: _Optional[_Iterable[bool]] = ..., truncated: _Optional[_Iterable[bool]] = ..., durations_s: _Optional[_Iterable[float]] = ..., late: _Optional[_Iterable[bool]] = ..., speeds_m_s: _Optional[_Iterable[float]] = ..., reward_terms: _Optional[_Iterable[float]] = ..., contacts: _Optional[bytes] = ..., poses: _Optional[_Iterable[float]] = ..., at_distance_limit: bool = ..., channels: _Optional[_Mapping[str, bytes]] = ..., packed: _Optional[bytes] = ..., actions: _Optional[_Iterable[int]] = ..., targets: _Optional[_Iterable[float]] = ..., conditions: _Optional[_Iterable[str]] = ...) -> None: ...

class Error(_message.Message):
    __slots__ = ("type", "message")
    TYPE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    type: str
    message: str
    def __init__(self, type: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class RolloutRequest(_message.Message):
    __slots__ = ("name", "file", "epsilon", "episodes", "steps", "seed", "retrace", "brought_back", "command")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    EPSILON_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    RETRACE_FIELD_NUMBER: _ClassVar[int]
    BROUGHT_BACK_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    name: str
    file: bytes
    epsilon: float
    episodes: int
    steps: int
    seed: int
    retrace: bool
    brought_back: bool
    command: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, name: _Optional[str] = ..., file: _Optional[bytes] = ..., epsilon: _Optional[float] = ..., episodes: _Optional[int] = ..., steps: _Optional[int] = ..., seed: _Optional[int] = ..., retrace: bool = ..., brought_back: bool = ..., command: _Optional[_Iterable[float]] = ...) -> None: ...

class RolloutReply(_message.Message):
    __slots__ = ("start", "episode")
    START_FIELD_NUMBER: _ClassVar[int]
    EPISODE_FIELD_NUMBER: _ClassVar[int]
    start: RolloutStart
    episode: Episode
    def __init__(self, start: _Optional[_Union[RolloutStart, _Mapping]] = ..., episode: _Optional[_Union[Episode, _Mapping]] = ...) -> None: ...

class RolloutStart(_message.Message):
    __slots__ = ("opened", "policy", "seed", "predicted_return")
    OPENED_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    PREDICTED_RETURN_FIELD_NUMBER: _ClassVar[int]
    opened: Opened
    policy: str
    seed: int
    predicted_return: float
    def __init__(self, opened: _Optional[_Union[Opened, _Mapping]] = ..., policy: _Optional[str] = ..., seed: _Optional[int] = ..., predicted_return: _Optional[float] = ...) -> None: ...

class Episode(_message.Message):
    __slots__ = ("seed", "steps", "duration_s", "distance_m", "discounted_return", "fell", "cut_short", "late_steps", "unknown_steps", "supported_steps", "turned_rad", "left_m", "lost_steps", "condition")
    SEED_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    DURATION_S_FIELD_NUMBER: _ClassVar[int]
    DISTANCE_M_FIELD_NUMBER: _ClassVar[int]
    DISCOUNTED_RETURN_FIELD_NUMBER: _ClassVar[int]
    FELL_FIELD_NUMBER: _ClassVar[int]
    CUT_SHORT_FIELD_NUMBER: _ClassVar[int]
    LATE_STEPS_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_STEPS_FIELD_NUMBER: _ClassVar[int]
    SUPPORTED_STEPS_FIELD_NUMBER: _ClassVar[int]
    TURNED_RAD_FIELD_NUMBER: _ClassVar[int]
    LEFT_M_FIELD_NUMBER: _ClassVar[int]
    LOST_STEPS_FIELD_NUMBER: _ClassVar[int]
    CONDITION_FIELD_NUMBER: _ClassVar[int]
    seed: int
    steps: int
    duration_s: float
    distance_m: float
    discounted_return: float
    fell: bool
    cut_short: bool
    late_steps: int
    unknown_steps: int
    supported_steps: float
    turned_rad: float
    left_m: float
    lost_steps: int
    condition: str
    def __init__(self, seed: _Optional[int] = ..., steps: _Optional[int] = ..., duration_s: _Optional[float] = ..., distance_m: _Optional[float] = ..., discounted_return: _Optional[float] = ..., fell: bool = ..., cut_short: bool = ..., late_steps: _Optional[int] = ..., unknown_steps: _Optional[int] = ..., supported_steps: _Optional[float] = ..., turned_rad: _Optional[float] = ..., left_m: _Optional[float] = ..., lost_steps: _Optional[int] = ..., condition: _Optional[str] = ...) -> None: ...

class StopRequest(_message.Message):
    __slots__ = ("world", "reason")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    world: int
    reason: str
    def __init__(self, world: _Optional[int] = ..., reason: _Optional[str] = ...) -> None: ...

class StopReply(_message.Message):
    __slots__ = ("stopped",)
    STOPPED_FIELD_NUMBER: _ClassVar[int]
    stopped: int
    def __init__(self, stopped: _Optional[int] = ...) -> None: ...

class EstimateRequest(_message.Message):
    __slots__ = ("action_set", "as_file")
    ACTION_SET_FIELD_NUMBER: _ClassVar[int]
    AS_FILE_FIELD_NUMBER: _ClassVar[int]
    action_set: str
    as_file: bool
    def __init__(self, action_set: _Optional[str] = ..., as_file: bool = ...) -> None: ...

class EstimateReply(_message.Message):
    __slots__ = ("cells", "start", "states", "actions", "next_states", "counts", "probabilities", "ending", "rewards", "file")
    CELLS_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_STATES_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    ENDING_FIELD_NUMBER: _ClassVar[int]
    REWARDS_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    cells: _containers.RepeatedScalarFieldContainer[int]
    start: _containers.RepeatedScalarFieldContainer[float]
    states: _containers.RepeatedScalarFieldContainer[int]
    actions: _containers.RepeatedScalarFieldContainer[int]
    next_states: _containers.RepeatedScalarFieldContainer[int]
    counts: _containers.RepeatedScalarFieldContainer[float]
    probabilities: _containers.RepeatedScalarFieldContainer[float]
    ending: _containers.RepeatedScalarFieldContainer[float]
    rewards: _containers.RepeatedScalarFieldContainer[float]
    file: bytes
    def __init__(self, cells: _Optional[_Iterable[int]] = ..., start: _Optional[_Iterable[float]] = ..., states: _Optional[_Iterable[int]] = ..., actions: _Optional[_Iterable[int]] = ..., next_states: _Optional[_Iterable[int]] = ..., counts: _Optional[_Iterable[float]] = ..., probabilities: _Optional[_Iterable[float]] = ..., ending: _Optional[_Iterable[float]] = ..., rewards: _Optional[_Iterable[float]] = ..., file: _Optional[bytes] = ...) -> None: ...

class WatchRequest(_message.Message):
    __slots__ = ("world",)
    WORLD_FIELD_NUMBER: _ClassVar[int]
    world: int
    def __init__(self, world: _Optional[int] = ...) -> None: ...

class WatchReply(_message.Message):
    __slots__ = ("watching", "step")
    WATCHING_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    watching: Watching
    step: WatchedStep
    def __init__(self, watching: _Optional[_Union[Watching, _Mapping]] = ..., step: _Optional[_Union[WatchedStep, _Mapping]] = ...) -> None: ...

class Watching(_message.Message):
    __slots__ = ("world", "description", "policy")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    world: int
    description: Description
    policy: str
    def __init__(self, world: _Optional[int] = ..., description: _Optional[_Union[Description, _Mapping]] = ..., policy: _Optional[str] = ...) -> None: ...

class WatchedStep(_message.Message):
    __slots__ = ("episode", "step", "seed", "state", "stepped")
    EPISODE_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STEPPED_FIELD_NUMBER: _ClassVar[int]
    episode: int
    step: int
    seed: int
    state: _containers.RepeatedScalarFieldContainer[float]
    stepped: Stepped
    def __init__(self, episode: _Optional[int] = ..., step: _Optional[int] = ..., seed: _Optional[int] = ..., state: _Optional[_Iterable[float]] = ..., stepped: _Optional[_Union[Stepped, _Mapping]] = ...) -> None: ...

class BodyFile(_message.Message):
    __slots__ = ("name", "piece")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PIECE_FIELD_NUMBER: _ClassVar[int]
    name: str
    piece: bytes
    def __init__(self, name: _Optional[str] = ..., piece: _Optional[bytes] = ...) -> None: ...
