"""The compiled kernels. Importing this package picks the build that suits the processor."""

import os
import platform

from fastboost._core.team import has_avx2

VECTOR_PATH = "neon" if platform.machine().lower() in ("arm64", "aarch64") else "baseline"
_FOLDER = os.path.join(__path__[0], "avx2")
_IS_BUILT = any(name.startswith("stumps.") for name in os.listdir(_FOLDER))
if _IS_BUILT and has_avx2() and os.environ.get("FASTBOOST_VECTOR_PATH") != "baseline":
    VECTOR_PATH = "avx2"
    __path__.insert(0, _FOLDER)
