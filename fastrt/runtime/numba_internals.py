"""All that we take from Numba's private interfaces, each part with the reason for it.

`pyproject.toml` pins the versions on which this is tested.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Flags, compile_extra
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys


class _CheckedFiles(IndexDataCacheFile):
    """Under `cache=True`, damaged machine code crashes the process. These files have checksums."""

    def _dump(self, content: Any) -> bytes:
        pickled = super()._dump(content)
        return pickled + zlib.crc32(pickled).to_bytes(4)

    def _load_data(self, name: str) -> Any:
        stored = Path(self._data_path(name)).read_bytes()
        intact = zlib.crc32(stored[:-4]).to_bytes(4) == stored[-4:]
        return super()._load_data(name) if intact else None

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except Exception:  # Unpickling a damaged file can raise anything.
            return {}


class _Cache(FunctionCache):
    def __init__(self, func: Any) -> None:
        super().__init__(func)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's version first imports its whole compiler, which doubles the start-up time.
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def cache_on_disk(dispatcher: Any) -> None:
    with suppress(RuntimeError):  # No folder is writable: compile in every process instead.
        dispatcher._cache = _Cache(dispatcher.py_func)


class _LinkOnly(JITCodeLibrary):
    """Code that is optimised, and turned into machine code, only as part of its callers.

    `register_jitable` does both for each helper alone, and again in every caller above it.
    This, with the shared driver, halves the first run of a speed estimate and a lognormal fit.
    """

    inline = False

    def add_ir_module(self, module: Any) -> None:
        # Numba's `forceinline` would pass to callees, and compile `min` and the like once more.
        for function in module.functions if self.inline else ():
            if function.blocks and not function.linkage:
                function.attributes.add("alwaysinline")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        """Left to the caller."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Subroutine:
    """A function compiled for these argument types, which only compiled code can call."""

    def __init__(
        self, func: Callable[..., Any], kinds: tuple[Any, ...], inline: bool, **options: Any
    ) -> None:
        flags = Flags()
        cpu_target.options.parse_as_flags(flags, {"nopython": True, **options})
        flags.no_compile = flags.no_cpython_wrapper = True
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _LinkOnly(target.codegen(), func.__qualname__)
        library.inline = inline
        self._compiled = compile_extra(typing, target, func, kinds, None, flags, {}, library)
        self.signature = self._compiled.signature

    def attempt(self, context: Any, builder: Any, args: Any) -> tuple[Any, Any]:
        """Emit a call. Returns its status, a named tuple of LLVM values, and its result."""
        context.add_linking_libs([self._compiled.library])
        described = self._compiled.fndesc
        return context.call_internal_no_propagate(builder, described, self.signature, args)


def raise_if_failed(context: Any, builder: Any, status: Any) -> None:
    with builder.if_then(status.is_error, likely=False):
        context.call_conv.return_status_propagate(builder, status)


def c_address(dispatcher: Any, kinds: tuple[Any, ...]) -> int:
    """Where C can call a function. `cfunc` tells that in public, but has no checked cache."""
    dispatcher.compile(kinds)
    compiled = dispatcher.overloads[kinds]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_cfunc_wrapper_name)
