"""What all the numerical code shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]

ALPHA = 0.05  # the level of every test, and the share that an interval leaves out
