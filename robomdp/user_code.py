"""Users' own features, rewards and policies: functions over named arrays with a batch axis."""

import fnmatch
import inspect
import runpy
import sys
import traceback
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from robomdp.errors import UserCodeError, unknown

FunctionLike = str | Callable[..., Any]  # a function, or "file.py:function"
LARGEST_ENTRY = np.finfo(np.float32).max  # states are float32
# Advice for common mistakes, by a phrase in Python's or NumPy's error message.
_REMEDIES = {
    "truth value of an array": "Each entry holds many rows, so use np.where in place of `if`.",
    "to Python scalars": "Each entry holds many rows, so use NumPy's functions, such as np.cos.",
    "positional argument": "A reward takes (state, action, next_state), and the others (state).",
}


class NamedArrays(Mapping[str, np.ndarray]):
    """The columns of a `[batch, entry]` array, by name.

    `state["torso_roll"]` has shape `[batch]`. A pattern such as `state["*_contact"]` gives every
    match, as `[batch, match]`. `state.array` is the whole array.
    """

    def __init__(self, names: Sequence[str], array: np.ndarray) -> None:
        self.names = names
        self.array = array.view()
        self.array.flags.writeable = False  # the same numbers go to the log

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self.names:
            return self.array[:, self.names.index(name)]
        matches = fnmatch.filter(self.names, str(name))
        if matches:
            return self.array[:, [self.names.index(match) for match in matches]]
        raise KeyError(unknown("entry", name, self.names))

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def is_function_reference(text: str) -> bool:
    """Whether it is meant as file.py:function, even if the function was left out."""
    return ".py:" in text or text.endswith(".py")


class UserFunction:
    """A user's function whose failures become errors that name it."""

    def __init__(self, function: FunctionLike) -> None:
        self._function = _load(function) if isinstance(function, str) else function
        self.name: str = getattr(self._function, "__name__", type(self._function).__name__)

    @property
    def signature(self) -> str:
        """The name and a checksum of the source, so that an edited function counts as another."""
        try:
            source = inspect.getsource(self._function)
        except (OSError, TypeError):  # typed at a prompt, or not a plain function
            return self.name
        return f"{self.name}#{zlib.crc32(source.encode()):08x}"

    def unchecked(self, *arguments: object) -> np.ndarray:
        """Call it, and accept a result that is not numbers."""
        try:
            return np.asarray(self._function(*arguments))
        except Exception as error:
            file = getattr(getattr(self._function, "__code__", None), "co_filename", "")
            failure = _describe_failure(error, file)
            raise UserCodeError(f"Your function '{self.name}' {failure}") from error

    def __call__(self, *arguments: object) -> np.ndarray:
        result = self.unchecked(*arguments)
        if result.dtype.kind in "biuf":
            is_in_range = np.abs(result) <= LARGEST_ENTRY
            if is_in_range.all():
                return result
            wrong = str(result[~is_in_range][0])
        else:
            wrong = f"{result.tolist()!r:.60}"
        raise UserCodeError(
            f"Your function '{self.name}' returned {wrong}. Return numbers within ±1e38."
        )

    def per_row(self, rows: int, *arguments: object) -> np.ndarray:
        """Call a feature or a reward, which must return one number for each row of the batch."""
        result = self(*arguments)
        if result.shape != (rows,):
            raise UserCodeError(
                f"Your function '{self.name}' returned shape {result.shape} for a batch of "
                f"{rows}. Return one number per row, as an array of shape ({rows},)."
            )
        return result.astype(np.float64)


def append_features(
    names: Sequence[str], states: np.ndarray, features: Mapping[str, UserFunction]
) -> np.ndarray:
    """Add a column to `states[batch, entry]` for each of the user's features."""
    if not features:
        return states
    named = NamedArrays(names, states)
    columns = [feature.per_row(len(states), named) for feature in features.values()]
    return np.column_stack([states, *columns]).astype(np.promote_types(states.dtype, np.float32))


def user_reward(
    function: UserFunction,
    state_names: Sequence[str],
    term_names: Sequence[str],
    state: np.ndarray,
    action: np.ndarray,
    next_state: np.ndarray,
    terms: np.ndarray | None,
) -> np.ndarray:
    """Call `reward(state, action, next_state)` on a batch.

    The states are `NamedArrays`, and `next_state` also holds the step's unweighted terms as
    "term.<name>". `action` is an array: `[row]` indices, or `[row, component]` values.
    """
    next_names = list(state_names)
    if terms is not None:
        next_names += [f"term.{name}" for name in term_names]
        next_state = np.column_stack([next_state, terms])
    action = action.view()
    action.flags.writeable = False
    before = NamedArrays(state_names, state)
    after = NamedArrays(next_names, next_state)
    return function.per_row(len(state), before, action, after)


def _load(reference: str) -> Callable[..., Any]:
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py"):
        raise UserCodeError(
            f"'{reference}' does not name a function. Write it as file.py:function."
        )
    if not Path(file).is_file():
        raise UserCodeError(f"There is no file {file}, which '{reference}' names. Check the path.")
    folder = str(Path(file).resolve().parent)
    if folder not in sys.path:
        # So that it can import the files beside it. Last, so that they do not shadow a library.
        sys.path.append(folder)
    try:
        defined = runpy.run_path(file)
    except Exception as error:
        raise UserCodeError(f"Loading {file} {_describe_failure(error, file)}") from error
    functions = {key: value for key, value in defined.items() if callable(value)}
    if name not in functions:
        raise UserCodeError(f"{file}: {unknown('function', name, functions)}")
    return functions[name]


def _describe_failure(error: Exception, file: str) -> str:
    """Describe a failure, with the last line of the user's own `file` that led to it."""
    message = error.args[0] if isinstance(error, KeyError) and error.args else error
    text = f"{type(error).__name__}: {message}".rstrip(".: ")
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == file]
    place = f", in line {lines[-1]} of {Path(file).name}," if lines else ""
    remedies = [remedy for phrase, remedy in _REMEDIES.items() if phrase in text]
    return " ".join([f"raised{place} {text}.", *remedies])
