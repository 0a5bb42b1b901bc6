"""The array types used inside Offbeat.

Arrays that reach a kernel are C-contiguous and writable: any other kind would compile it again.
"""

import numpy as np
from numpy.typing import NDArray

#: Row numbers of users, items or sessions; see `offbeat.data.ids`.
Codes = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
