"""The printed tags, which are AprilTags of the family 36h11, and finding them in an image."""

import numpy as np

from robomdp.errors import ConfigError

try:
    import cv2 as cv2
except ImportError as error:
    raise ConfigError('Tags need OpenCV. In the checkout, run: pip install ".[camera]"') from error

ROBOT_TAG = 0  # the floor tags count from 1, in the order of `tracker.corners_m`
CELLS = 8  # along a side of the black square
# The corners of a tag of side 1, in the detector's order, as x + iy. Its top edge faces +x.
CORNERS = np.array([0.5 + 0.5j, 0.5 - 0.5j, -0.5 - 0.5j, -0.5 + 0.5j])
_DICTIONARY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11)

# By tag: its four corners in pixels, as column + i row.
Detections = dict[int, np.ndarray]


def white_cells(tag: int) -> np.ndarray:
    """`[row, column]`, from the top left."""
    return cv2.aruco.generateImageMarker(_DICTIONARY, tag, CELLS) > 0


def side_of(corners: np.ndarray) -> float:
    return float(np.abs(corners - np.roll(corners, 1)).mean())


class TagDetector:
    def __init__(self) -> None:
        parameters = cv2.aruco.DetectorParameters()
        parameters.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
        parameters.relativeCornerRefinmentWinSize = 0.4  # of a cell. A wider one slips to others
        self._detector = cv2.aruco.ArucoDetector(_DICTIONARY, parameters)

    def find_all(self, image: np.ndarray) -> Detections:
        """A tag that is seen twice is left out, since either could be the right one."""
        corners, ids, _ = self._detector.detectMarkers(image)
        tags = [] if ids is None else np.ravel(ids).tolist()
        return {
            tag: np.reshape(points, (4, 2)) @ np.array([1, 1j])
            for tag, points in zip(tags, corners, strict=True)
            if tags.count(tag) == 1
        }

    def find_near(
        self, image: np.ndarray, tag: int, corners: np.ndarray, reach: float
    ) -> np.ndarray | None:
        """Search only within `reach` of its sides from where it was, which is far quicker."""
        centre = corners.mean()
        half = reach * side_of(corners)
        left = max(0, round(centre.real - half))
        top = max(0, round(centre.imag - half))
        window = image[top : round(centre.imag + half), left : round(centre.real + half)]
        found = self.find_all(window).get(tag)
        return None if found is None else found + complex(left, top)
