"""A Numba type for eight doubles that move as one, with arithmetic, loads and stores.

Numba's own vectoriser gives up on logarithms, masks and early exits. LLVM maps these vectors
to whatever the processor has: one AVX-512 register, two AVX2 or four NEON ones. Numbers mix
freely with vectors. The functions here exist only inside compiled code and check no bounds.
"""

import inspect
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8
Vec: TypeAlias = Any
Mask: TypeAlias = Any

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_BITS = ir.VectorType(_INT64, LANES)
# Numba would pack `*args` into one tuple.
_UP_TO_SIX = inspect.signature(lambda a=None, b=None, c=None, d=None, e=None, f=None: None)


class _VecType(types.Type):
    lanes = _DOUBLES


class _MaskType(types.Type):
    lanes = ir.VectorType(ir.IntType(1), LANES)


@register_model(_VecType)
@register_model(_MaskType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.lanes)


_VEC, _MASK = _VecType("fastrt.Vec"), _MaskType("fastrt.Mask")


class _Call:
    """One call being compiled: its arguments, and shorthands for emitting code."""

    def __init__(self, context: Any, builder: Any, kinds: Any, values: Any) -> None:
        self.context, self.builder, self.kinds, self.values = context, builder, kinds, values

    def scalar(self, index: int, kind: Any = types.intp) -> Any:
        return self.context.cast(self.builder, self.values[index], self.kinds[index], kind)

    def vector(self, index: int) -> Any:
        if self.kinds[index] in (_VEC, _MASK):
            return self.values[index]
        single = self.pack([self.scalar(index, types.float64)])
        return self.shuffle(single, [0] * LANES)

    def pack(self, scalars: list[Any]) -> Any:
        packed = ir.VectorType(scalars[0].type, LANES)(ir.Undefined)
        for lane, scalar in enumerate(scalars):
            packed = self.builder.insert_element(packed, scalar, _INT32(lane))
        return packed

    def shuffle(self, vector: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, LANES)(lanes))

    def address(self, index: int, *subscripts: int) -> Any:
        """Where the C-ordered array argument `index` holds the element at these arguments."""
        array = self.context.make_array(self.kinds[index])(
            self.context, self.builder, self.values[index]
        )
        offset = _INT64(0)
        for axis, size in enumerate(cgutils.unpack_tuple(self.builder, array.shape)):
            offset = self.builder.mul(offset, size)
            if axis < len(subscripts):
                offset = self.builder.add(offset, self.scalar(subscripts[axis]))
        return self.builder.gep(array.data, [offset])

    def widen(self, vector: Any) -> Any:
        if isinstance(vector.type.element, ir.IntType):
            return self.builder.sitofp(vector, _DOUBLES)
        return self.builder.fpext(vector, _DOUBLES)

    def intrinsic(self, name: str, result: Any, *args: Any) -> Any:
        kind = ir.FunctionType(result, [arg.type for arg in args])
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, kind, name), args
        )


def _register(key: Any, result: Any, emit: Callable[[_Call], Any], *forms: Any) -> None:
    """Teach Numba `key` for the given argument type classes, or for any arguments."""

    def typer(*kinds: Any) -> Any:
        fits = not forms or any(all(map(isinstance, kinds, form)) for form in forms)
        return result if fits else None

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        value = emit(_Call(context, builder, sig.args, args))
        return context.get_dummy_value() if result is types.none else value

    typer.__signature__ = _UP_TO_SIX  # type: ignore[attr-defined]
    type_callable(key)(lambda _: typer)
    for form in forms or [(types.VarArg(types.Any),)]:
        lower_builtin(key, *form)(lower)


def _primitive(result: Any) -> Callable[[Callable[[_Call], Any]], Callable[..., Any]]:
    def define(emit: Callable[[_Call], Any]) -> Callable[..., Any]:
        _register(emit, result, emit)
        return emit

    return define


def _binary(instruction: str, call: _Call, **options: Any) -> Any:
    return getattr(call.builder, instruction)(call.vector(0), call.vector(1), **options)


def _compare(symbol: str, call: _Call) -> Any:
    return call.builder.fcmp_ordered(symbol, call.vector(0), call.vector(1))


def _choose(builder: Any, symbol: str, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(symbol, left, right), left, right)


def _register_operators() -> None:
    mixed = [(_VecType, _VecType), (_VecType, types.Number), (types.Number, _VecType)]
    for name, code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        for key in (getattr(operator, name), getattr(operator, f"i{name}")):
            _register(key, _VEC, partial(_binary, code, flags=["contract"]), *mixed)
    comparisons = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
    for name, symbol in comparisons.items():
        _register(getattr(operator, name), _MASK, partial(_compare, symbol), *mixed)
    for key in (operator.and_, operator.or_):
        _register(key, _MASK, partial(_binary, key.__name__), (_MaskType, _MaskType))
    _register(operator.invert, _MASK, lambda call: call.builder.not_(call.vector(0)), (_MaskType,))
    _register(operator.neg, _VEC, lambda call: call.builder.fneg(call.vector(0)), (_VecType,))


_register_operators()


@_primitive(_VEC)
def splat(call: _Call) -> Any:
    """splat(number): the number in every lane."""
    return call.vector(0)


@_primitive(_VEC)
def lane_numbers(call: _Call) -> Any:
    """lane_numbers(): 0, 1, ..., 7."""
    return _DOUBLES([float(lane) for lane in range(LANES)])


@_primitive(_VEC)
def load(call: _Call) -> Any:
    """load(array, *index): eight neighbours, as doubles. Omitted subscripts are zero."""
    address = call.address(0, *range(1, len(call.values)))
    stored = ir.VectorType(call.context.get_data_type(call.kinds[0].dtype), LANES)
    return call.widen(
        call.builder.load(call.builder.bitcast(address, stored.as_pointer()), align=1, typ=stored)
    )


@_primitive(types.none)
def store(call: _Call) -> Any:
    """store(vector, array, *index): write eight neighbours of a float64 or integer array."""
    address = call.address(1, *range(2, len(call.values)))
    vector, dtype = call.vector(0), call.kinds[1].dtype
    if isinstance(dtype, types.Integer):
        vector = call.builder.fptosi(vector, ir.VectorType(ir.IntType(dtype.bitwidth), LANES))
    call.builder.store(vector, call.builder.bitcast(address, vector.type.as_pointer()), align=1)


@_primitive(_VEC)
def load_strided(call: _Call) -> Any:
    """load_strided(array, start, step, last): lanes past `last` repeat that lane."""
    builder, start = call.builder, call.address(0, 1)
    step, last = call.scalar(2), call.scalar(3)
    lanes = [
        builder.select(builder.icmp_signed("<", last, _INT64(lane)), last, _INT64(lane))
        for lane in range(LANES)
    ]
    return call.widen(
        call.pack([builder.load(builder.gep(start, [builder.mul(lane, step)])) for lane in lanes])
    )


@_primitive(_VEC)
def look_up(call: _Call) -> Any:
    """look_up(table, places, row): `table[places[row, lane]]` in each lane."""
    builder, table, places = call.builder, call.address(0), call.address(1, 2)
    found = [builder.load(builder.gep(places, [_INT64(lane)])) for lane in range(LANES)]
    return call.widen(call.pack([builder.load(builder.gep(table, [place])) for place in found]))


@_primitive(_VEC)
def gather(call: _Call) -> Any:
    """gather(table, places): `table[place]` for a vector of whole numbers."""
    builder, table = call.builder, call.address(0)
    places = builder.fptosi(call.vector(1), _BITS)
    found = [builder.extract_element(places, _INT32(lane)) for lane in range(LANES)]
    return call.pack([builder.load(builder.gep(table, [place])) for place in found])


@_primitive(types.none)
def prefetch(call: _Call) -> Any:
    """prefetch(array, index): start loading a cache line. Safe past the array's end."""
    address = call.builder.bitcast(call.address(0, 1), cgutils.voidptr_t)
    call.intrinsic("llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(3), _INT32(1))


@_primitive(_VEC)
def where(call: _Call) -> Any:
    """where(mask, yes, no)"""
    return call.builder.select(call.vector(0), call.vector(1), call.vector(2))


@_primitive(_VEC)
def minimum(call: _Call) -> Any:
    """minimum(a, b): `b` where either is NaN."""
    return _choose(call.builder, "<", call.vector(0), call.vector(1))


@_primitive(_VEC)
def maximum(call: _Call) -> Any:
    """maximum(a, b): `b` where either is NaN."""
    return _choose(call.builder, ">", call.vector(0), call.vector(1))


@_primitive(_VEC)
def absolute(call: _Call) -> Any:
    return call.intrinsic(f"llvm.fabs.v{LANES}f64", _DOUBLES, call.vector(0))


@_primitive(_VEC)
def sqrt(call: _Call) -> Any:
    return call.intrinsic(f"llvm.sqrt.v{LANES}f64", _DOUBLES, call.vector(0))


@_primitive(_VEC)
def nearest_integer(call: _Call) -> Any:
    return call.intrinsic(f"llvm.rint.v{LANES}f64", _DOUBLES, call.vector(0))


@_primitive(_VEC)
def power_of_two(call: _Call) -> Any:
    """power_of_two(k): 2**k for whole k from -1022 to 1023."""
    # Adding 2**52 leaves the biased exponent in the lowest bits.
    biased = call.builder.fadd(call.vector(0), _DOUBLES([2.0**52 + 1023] * LANES))
    shifted = call.builder.shl(call.builder.bitcast(biased, _BITS), _BITS([52] * LANES))
    return call.builder.bitcast(shifted, _DOUBLES)


def _exponent_bits(call: _Call) -> Any:
    """The exponent field of k, where x / 2^k lies between √½ and √2."""
    half_root = call.builder.bitcast(_DOUBLES([0.5**0.5] * LANES), _BITS)
    above = call.builder.sub(call.builder.bitcast(call.vector(0), _BITS), half_root)
    return call.builder.and_(above, _BITS([-(1 << 52)] * LANES))


@_primitive(_VEC)
def binary_exponent(call: _Call) -> Any:
    """binary_exponent(x): the whole k for which x / 2^k lies between √½ and √2."""
    exponent = call.builder.ashr(_exponent_bits(call), _BITS([52] * LANES))
    return call.widen(call.builder.trunc(exponent, ir.VectorType(_INT32, LANES)))


@_primitive(_VEC)
def mantissa(call: _Call) -> Any:
    """mantissa(x): x / 2^binary_exponent(x)."""
    bits = call.builder.sub(call.builder.bitcast(call.vector(0), _BITS), _exponent_bits(call))
    return call.builder.bitcast(bits, _DOUBLES)


@_primitive(types.int64)
def count_lanes(call: _Call) -> Any:
    """count_lanes(mask): how many lanes are set."""
    bits = call.builder.bitcast(call.vector(0), ir.IntType(LANES))
    return call.builder.ctpop(call.builder.zext(bits, _INT64))


def _reduce(call: _Call, combine: Callable[[Any, Any], Any]) -> Any:
    vector = call.vector(0)
    for distance in (4, 2, 1):
        vector = combine(vector, call.shuffle(vector, [lane ^ distance for lane in range(LANES)]))
    return call.builder.extract_element(vector, _INT32(0))


@_primitive(types.float64)
def lane_sum(call: _Call) -> Any:
    return _reduce(call, call.builder.fadd)


@_primitive(types.float64)
def lane_max(call: _Call) -> Any:
    return _reduce(call, partial(_choose, call.builder, ">"))


@_primitive(types.float64)
def lane(call: _Call) -> Any:
    """lane(vector, index): one lane's number."""
    return call.builder.extract_element(call.vector(0), call.scalar(1))
