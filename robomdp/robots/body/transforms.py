"""Rotations and poses in space. A pose is a 4 × 4 homogeneous transform."""

import numpy as np


def cross_matrix(axis: np.ndarray) -> np.ndarray:
    """The matrix K with K @ v = axis × v."""
    return np.cross(np.eye(3), axis)


_XYZ_CROSS_MATRICES = [cross_matrix(axis) for axis in np.eye(3)]


def rotation(roll: float, pitch: float, yaw: float) -> np.ndarray:
    """The matrix that rotates about the fixed x, y and z axes in that order, as URDF does."""
    result = np.eye(3)
    for k, angle in zip(_XYZ_CROSS_MATRICES, (roll, pitch, yaw), strict=True):
        result = (np.eye(3) + np.sin(angle) * k + (1 - np.cos(angle)) * k @ k) @ result
    return result


def translation(position: np.ndarray) -> np.ndarray:
    """The pose at this position, with no rotation."""
    pose = np.eye(4)
    pose[:3, 3] = position
    return pose


def transform_points(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Express `[..., 3]` points, given in a frame that has this pose, in the outer frame."""
    return points @ pose[:3, :3].T + pose[:3, 3]


def normalized(vector: np.ndarray) -> np.ndarray:
    """The vector with a length of 1. A zero vector stays zero."""
    return vector / (np.linalg.norm(vector) or 1)
