"""Writing a remedy as the commands, or the Python, that apply it."""

import os
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from robomdp.analysis.check.remedies.candidates import RemedyCandidate
from robomdp.estimation.options import OPTIONS


def remedy_command(source: Any, candidate: RemedyCandidate, discount: float | None) -> str:
    """Shell commands if the source and the options can be written as those, and else Python."""
    sources = source if isinstance(source, list | tuple) else [source]
    options = candidate.options
    functions = [options.get("reward"), *(options.get("features") or {}).values()]
    needs_python = "known" in options or any(map(callable, functions))
    if needs_python or not all(isinstance(item, str | os.PathLike) for item in sources):
        return _python(candidate, discount)
    words = ["robomdp", "estimate", *map(os.fspath, sources), *_flags(options)]
    command = shlex.join([*words, "--out", "model.npz"])
    if discount is None:
        return command
    flags = f"--discount {discount}"
    if candidate.min_count > 1:
        flags += f" --min-count {candidate.min_count}"
    if options.get("smooth"):
        flags += " --safe"
    return f"{command} && robomdp solve model.npz {flags} --out policy.npz"


def _python(candidate: RemedyCandidate, discount: float | None) -> str:
    arguments = "".join(f", {name}={_literal(value)}" for name, value in candidate.options.items())
    code = f"model = robomdp.estimate(source{arguments})"
    if candidate.min_count > 1:
        code += f".cautious({candidate.min_count})"
    if discount is None:
        return code
    safe = ", safe=True" if candidate.options.get("smooth") else ""
    return f"{code}; solution = robomdp.solve(model, {discount}{safe})"


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_literal(item)}" for key, item in value.items()) + "}"
    if callable(value):
        return getattr(value, "__name__", "function")
    return repr(value.tolist() if hasattr(value, "tolist") else value)


def _flags(options: Mapping[str, Any]) -> Iterator[str]:
    """Each flag is joined to its value, which may begin with a minus sign."""
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "bins":
            rules = value if isinstance(value, Mapping) else {"*": value}
            for column, rule in rules.items():
                prefix = "" if column == "*" else f"{column}="
                yield f"{flag}={prefix}{_bin_rule(rule)}"
        elif name == "features":
            yield from (f"--feature={feature}={code}" for feature, code in value.items())
        elif OPTIONS[name].type is bool:
            yield from [flag] if value else []
        elif OPTIONS[name].takes_names and not isinstance(value, str):
            yield f"{flag}={','.join(value)}"
        else:
            yield f"{flag}={value}"


def _bin_rule(rule: Any) -> str:
    if isinstance(rule, Mapping):
        ((kind, size),) = rule.items()
        return f"{kind}:{size}"
    if isinstance(rule, str) or not hasattr(rule, "__len__"):
        return str(rule)
    return "edges:" + ",".join(str(float(edge)) for edge in rule)
