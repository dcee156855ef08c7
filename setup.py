"""Builds the Cython modules. The rest of the package configuration is in pyproject.toml."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# No -march=native: each SIMD level is a separate module, and fastvec._native.simd selects one at import.
X86_FLAGS = {
    "avx2": ["-mavx2", "-mfma", "-mprfchw"],
    "avx512": ["-mavx512f", "-mavx512vl", "-mavx512dq", "-mfma", "-mprfchw"],
}
COMMON_FLAGS = ["-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno", "-fno-wrapv"]
# Cython's memoryview support takes longer to compile than most modules, so all share one copy of it.
UTILITY_MODULE = "fastvec._native.cython_utility"
CYTHON_OPTIONS = {
    "build_dir": "build/cython",
    "shared_utility_qualified_name": UTILITY_MODULE,
    "compiler_directives": {
        "language_level": 3,
        "boundscheck": False,
        "wraparound": False,
        "initializedcheck": False,
        "cdivision": True,
    },
}


def get_simd_flags(platform: str) -> dict[str, list[str]]:
    """Returns the compiler flags of each SIMD level to build for the target `platform`."""
    if platform.endswith("universal2"):
        # The arm64 slice of a universal binary rejects these flags, and never loads these modules.
        return {
            level: [part for flag in flags for part in ("-Xarch_x86_64", flag)]
            for level, flags in X86_FLAGS.items()
        }
    return X86_FLAGS if platform.endswith("x86_64") else {}


def create_extensions() -> list[Extension]:
    """Returns the extension modules in build order. The kernels compile longest, and sort first."""
    levels = get_simd_flags(sysconfig.get_platform())
    headers = [str(path) for path in Path("fastvec/_native").glob("*.h")]
    extensions = [Extension(UTILITY_MODULE, [], extra_compile_args=[*COMMON_FLAGS, "-O2"])]
    for source in Path("fastvec").rglob("*.pyx"):
        level = source.stem.rpartition("_")[2]
        if level in levels or level not in X86_FLAGS:
            extensions.append(
                Extension(
                    ".".join(source.with_suffix("").parts),
                    [str(source)],
                    include_dirs=["fastvec/_native"],
                    depends=headers,
                    extra_compile_args=COMMON_FLAGS + levels.get(level, []),
                )
            )
    return sorted(extensions, key=lambda extension: extension.name)


if __name__ == "__main__":
    extensions = create_extensions()
    job_count = min(os.cpu_count() or 1, len(extensions))
    setup(
        ext_modules=cythonize(extensions, nthreads=job_count, **CYTHON_OPTIONS),
        options={"build_ext": {"parallel": job_count}},
    )
