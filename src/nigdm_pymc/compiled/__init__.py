"""numba's plumbing: the cache, exp and log, and the C convention. All ctypes and LLVM are here."""
