"""How robomdp's errors travel from a server to its clients."""

import re
from pathlib import Path

import grpc

from robomdp import errors
from robomdp.service.v1 import robomdp_pb2 as pb

ERROR_KEY = "robomdp-error"  # in a failed call's trailing metadata; its value is the error's type
# Matches the folders of an absolute path, on any system.
_FOLDERS = re.compile(r"""(?<![^\s'"`(])(?:/(?:[^\s/'"]+/)+|[A-Z]:\\+(?:[^\s\\'"]+\\+)*)""")
_MAX_MESSAGE_LENGTH = 600  # gRPC limits metadata, and uses up to 12 bytes for a character
_STATUS_CODES: dict[type, grpc.StatusCode] = {
    errors.ActionError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.ConfigError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.MismatchError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.RobotError: grpc.StatusCode.ABORTED,
    errors.ServiceError: grpc.StatusCode.RESOURCE_EXHAUSTED,
}


def status_code(error: errors.RobomdpError) -> grpc.StatusCode:
    return _STATUS_CODES.get(errors.public_type(error), grpc.StatusCode.FAILED_PRECONDITION)


def write_error(error: errors.RobomdpError, log: Path | None) -> pb.Error:
    """Removes folder names, so that clients do not learn the layout of the server's disk."""
    text = str(error)
    if log:
        text = text.replace(str(log), "<the server's log>")
    text = text.replace(f"{Path.home()}/", "/home/")  # a home folder's name may contain spaces
    text = _FOLDERS.sub("", text)
    return pb.Error(type=errors.public_type(error).__name__, message=text[:_MAX_MESSAGE_LENGTH])


def read_error(type_name: str, message: str) -> errors.RobomdpError:
    types = {kind.__name__: kind for kind in errors.RobomdpError.__subclasses__()}
    return types.get(type_name, errors.ServiceError)(message)
