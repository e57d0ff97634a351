"""The compiled kernels. Importing this package picks the build that suits the processor.

avx2/ holds a second build of the folders beside it. They have no __init__.py, so Python treats each pair as one
namespace package, and takes each kernel from the first of the two on this package's path that has it.
"""

import os
import platform

from fastboost._core.common.thread_pool import has_avx2

VECTOR_PATH = "neon" if platform.machine().lower() in ("arm64", "aarch64") else "baseline"
_FOLDER = os.path.join(__path__[0], "avx2")
_IS_BUILT = any(files for _, _, files in os.walk(os.path.join(_FOLDER, "stumps")))
if _IS_BUILT and has_avx2() and os.environ.get("FASTBOOST_VECTOR_PATH") != "baseline":
    VECTOR_PATH = "avx2"
    __path__.insert(0, _FOLDER)
