"""The processor, and the vector instructions that code is compiled for."""

import os
import platform

# Read when each library is imported, here and in the processes that the benchmarks start.
AVX2_SETTINGS = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+f16c,+lzcnt,+movbe,+popcnt,"
    "+sse4.1,+sse4.2,+ssse3,+sse3,+cx16,+xsave",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "ARROW_USER_SIMD_LEVEL": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
_WIDTHS = {"+avx512f": "AVX-512 (512-bit vectors)", "+avx2": "AVX2 (256-bit vectors)"}


def narrowed() -> bool:
    """Whether code is compiled for another processor than this one."""
    return "NUMBA_CPU_FEATURES" in os.environ


def vectors() -> str:
    from llvmlite import binding

    features = os.environ.get("NUMBA_CPU_FEATURES", binding.get_host_cpu_features().flatten())
    known = (name for feature, name in _WIDTHS.items() if feature in features.split(","))
    return next(known, f"{platform.machine()} without AVX2")


def description() -> str:
    from cpuinfo import get_cpu_info

    from fastrt.runtime import threads

    processor = f"{threads.available()} cores of an {get_cpu_info()['brand_raw']}"
    return f"{processor}, with Python {platform.python_version()}"
