"""A picture of what the camera sees, with the tags that it finds and the area's outline."""

from pathlib import Path

import numpy as np

from robomdp.files import atomic_write
from robomdp.robots.sensors.tracking.tags import ROBOT_TAG, TagDetector, cv2, side_of

# Blue, green and red.
_TAG_COLOUR = (0, 200, 0)
_AREA_COLOUR = (255, 140, 0)
_MISSING_COLOUR = (0, 0, 255)


def write_view(image: np.ndarray, floor_tags: int, path: Path) -> None:
    picture = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    found = TagDetector().find_all(image)
    floor = range(1, floor_tags + 1)
    if found.keys() >= set(floor):
        centres_px = np.array([found[tag].mean() for tag in floor])
        cv2.polylines(picture, [_points(centres_px)], True, _AREA_COLOUR, 1, cv2.LINE_AA)
    for tag, corners_px in found.items():
        cv2.polylines(picture, [_points(corners_px)], True, _TAG_COLOUR, 2, cv2.LINE_AA)
        centre_px = corners_px.mean()
        _write(picture, _name(tag), centre_px + side_of(corners_px) * (-0.8 + 1.4j), _TAG_COLOUR)
        if tag == ROBOT_TAG:
            ahead_px = centre_px + 4 * (corners_px[:2].mean() - centre_px)
            tail, tip = _points(np.array([centre_px, ahead_px])).tolist()
            cv2.arrowedLine(picture, tail, tip, _TAG_COLOUR, 2, cv2.LINE_AA, tipLength=0.2)
    missing = [_name(tag) for tag in (ROBOT_TAG, *floor) if tag not in found]
    if missing:
        _write(picture, f"Not seen: {', '.join(missing)}", 10 + 30j, _MISSING_COLOUR)
    _, encoded = cv2.imencode(".png", picture)
    with atomic_write(path) as draft:
        draft.write_bytes(encoded.tobytes())


def _name(tag: int) -> str:
    return "robot" if tag == ROBOT_TAG else f"floor {tag}"


def _points(pixels: np.ndarray) -> np.ndarray:
    return np.rint(np.column_stack([pixels.real, pixels.imag])).astype(np.int32)


def _write(picture: np.ndarray, text: str, at_px: complex, colour: tuple[int, int, int]) -> None:
    place = round(at_px.real), round(at_px.imag)
    cv2.putText(picture, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.7, colour, 2, cv2.LINE_AA)
