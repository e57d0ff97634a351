"""Builds every kernel for the baseline processor and, on x86-64, a second time for AVX2.

FASTBOOST_CHECKED=1 turns on Cython's bounds checks, for tests. That build has the baseline path alone.
"""

import os
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("src_cython/fastboost/_core")
CHECKED = os.environ.get("FASTBOOST_CHECKED") == "1"
BUILD = "build/checked" if CHECKED else "build/release"
BUILT_ONCE = {"common.distinct", "common.thread_pool", "predict.tree_sums", "shared"}
MSVC = sysconfig.get_platform().startswith("win")
# Nothing here may change a result: no fused multiply-add, no reassociation.
FLAGS = (
    ["/O2", "/fp:precise"]
    if MSVC
    else ["-O3", "-g0", "-fno-wrapv", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
)
# Kernels call inline functions with constant arguments to get a loop compiled for each case.
INLINE = "__forceinline" if MSVC else "inline __attribute__((always_inline))"
AVX2_FLAGS = ["/arch:AVX2"] if MSVC else ["-mavx2", "-mbmi", "-mbmi2", "-mpopcnt"]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    # Plain built-in functions are the quickest to call. They carry their signatures as text, for help() and stubtest.
    "binding": False,
    "embedsignature": True,
    "embedsignature.format": "clinic",
    "freethreading_compatible": True,
}


def kernels(variant: str, names: set[str], flags: list[str]) -> list[Extension]:
    options = {
        "include_dirs": [str(CORE), numpy.get_include()],
        "depends": [str(header) for header in CORE.rglob("*.h")],
        "define_macros": [("CYTHON_INLINE", "inline" if CHECKED else INLINE)],
        "extra_compile_args": FLAGS + flags,
    }
    sources = {name: [] if name == "shared" else [f"{CORE}/{name.replace('.', '/')}.pyx"] for name in sorted(names)}
    return cythonize(
        [Extension(f"fastboost._core.{name}", files, **options) for name, files in sources.items()],
        build_dir=f"{BUILD}/{variant}",
        include_path=["src_cython"],
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name="fastboost._core.shared",
    )


names = {f"{source.parent.name}.{source.stem}" for source in CORE.glob("*/*.pyx")}
extensions = kernels("baseline", names | {"shared"}, [])
if sysconfig.get_platform().endswith(("x86_64", "amd64")) and not CHECKED:
    for extension in kernels("avx2", names - BUILT_ONCE, AVX2_FLAGS):
        # The same module in another folder, which `fastboost._core` searches first where the processor allows.
        extension.name = extension.name.replace("_core.", "_core.avx2.")
        extensions.append(extension)
        Path(*extension.name.split(".")).parent.mkdir(exist_ok=True)  # for a build in place

setup(ext_modules=extensions, options={"build": {"build_base": BUILD}, "build_ext": {"parallel": os.cpu_count()}})
