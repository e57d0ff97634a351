"""The compiled kernels. Importing this package picks the build that suits the processor."""

import os
import platform

from fastboost._core.team import has_avx2

VECTOR_PATH = "neon" if platform.machine().lower() in ("arm64", "aarch64") else "baseline"
if has_avx2() and os.environ.get("FASTBOOST_VECTOR_PATH") != "baseline":
    VECTOR_PATH = "avx2"
    __path__.insert(0, os.path.join(__path__[0], "avx2"))
