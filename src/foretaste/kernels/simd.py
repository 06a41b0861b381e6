"""Vectors of float32 for Numba. LLVM lowers them to AVX-512, AVX2 or NEON: one code path for all.

Vectors take `+ - * /` with each other and with numbers. Offsets count elements from the start of
a contiguous float32 array, and are checked only under NUMBA_BOUNDSCHECK. Vectors can also be
loaded from int8.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from foretaste.kernels.jit import Array

LANES = 16
# Those of the processor that is compiled for. NUMBA_CPU_NAME=generic makes them the empty string.
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# A tile of this many vectors keeps the multipliers busy and still fits in the registers.
TILE = 8 if "+avx512f" in _FEATURES else 4

# A tuple with one entry for every LANES columns. Its length is part of its type, so a kernel that
# takes one is compiled for that width and holds whole rows in registers.
Width = tuple[int, ...]

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_PIECE = ir.VectorType(_FLOAT, LANES)


def padded(n: int) -> int:
    return -(-n // LANES) * LANES


def width_of(matrix: Array) -> Width:
    return (0,) * (matrix.shape[1] // LANES)


def zeros(*shape: int) -> Array:
    """A float32 array that, unless it is tiny, starts on a cache line."""
    size = math.prod(shape)
    if size < 256:  # finding the line would cost more than it saves
        return np.zeros(shape, np.float32)
    raw = np.zeros(size + LANES, np.float32)
    skip = -raw.__array_interface__["data"][0] % 64 // 4
    return raw[skip : skip + size].reshape(shape)


def pad(matrix: Array) -> Array:
    """An aligned float32 copy, with zero columns up to a whole number of vectors."""
    out = zeros(len(matrix), padded(matrix.shape[1]))
    out[:, : matrix.shape[1]] = matrix
    return out


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"float32x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    """An array of pieces. Left whole, a width that is no power of two can compile very badly."""

    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.ArrayType(_PIECE, kind.lanes // LANES))


def _operation(result: Callable[..., Any]) -> Callable[..., Any]:
    """Make an intrinsic from a function that emits its code. `result` maps types to its type."""

    def define(emit: Callable[..., Any]) -> Any:
        def typer(_: Any, *kinds: Any) -> Any:
            if not all(_is_safe(kind) for kind in kinds if isinstance(kind, types.Array)):
                return None

            def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                unpacked = cgutils.unpack_tuple(builder, values[0])
                return emit(_Emitter(context, builder), *zip(unpacked, kinds, strict=True))

            return result(*kinds)(types.StarArgTuple.from_types(kinds)), generate

        typer.__name__, typer.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(typer)

    return define


def _is_safe(array: Any) -> bool:
    return array.dtype in (types.float32, types.int8, types.uint32) and array.layout == "C"


class _Emitter:
    """Writes LLVM instructions. An operand is a value with its Numba type."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def index(self, operand: Any) -> Any:
        return self.context.cast(self.builder, *operand, types.intp)

    def step(self, offset: Any, stride: Any, times: int) -> Any:
        return self.builder.add(offset, self.builder.mul(stride, stride.type(times)))

    def address(self, array: Any, offset: Any, lanes: int, checked: bool = True) -> Any:
        parts = self.context.make_array(array[1])(self.context, self.builder, array[0])
        if checked and self.context.enable_boundscheck:
            for end in offset, self.builder.add(offset, offset.type(lanes - 1)):
                cgutils.do_boundscheck(self.context, self.builder, end, parts.nitems)
        element = parts.data.type.pointee
        pointee = element if lanes == 1 else ir.VectorType(element, lanes)
        return self.builder.bitcast(self.builder.gep(parts.data, [offset]), pointee.as_pointer())

    def load(self, array: Any, offset: Any, lanes: int = LANES) -> Any:
        """One piece, or one number."""
        if array[1].dtype == types.float32:
            return self.builder.load(self.address(array, offset, lanes), align=4)
        return self.builder.sitofp(
            self.builder.load(self.address(array, offset, lanes), align=1), _PIECE
        )

    def store(self, array: Any, offset: Any, vector: Any) -> None:
        for number, piece in enumerate(cgutils.unpack_tuple(self.builder, vector)):
            at = self.step(offset, offset.type(LANES), number)
            self.builder.store(piece, self.address(array, at, LANES), align=4)

    def pieces(self, operand: Any, n: int = 1) -> list[Any]:
        """Those of a vector, or n that repeat a number."""
        if isinstance(operand[1], Vector):
            return cgutils.unpack_tuple(self.builder, operand[0])
        number = self.context.cast(self.builder, *operand, types.float32)
        first = self.builder.insert_element(_PIECE(ir.Undefined), number, _INT(0))
        return [self.builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))] * n

    def pack(self, *values: Any) -> Any:
        return cgutils.pack_array(self.builder, values)

    def multiply_add(self, vector: Any, left: Any, right: Any) -> Any:
        """A one-piece vector, plus the product of two pieces."""
        [before] = cgutils.unpack_tuple(self.builder, vector)
        return self.pack(self.arithmetic("fadd", before, self.arithmetic("fmul", left, right)))

    def arithmetic(self, name: str, left: Any, right: Any) -> Any:
        # Contraction fuses a multiply with an add, and allows no other reordering.
        return getattr(self.builder, name)(left, right, flags=("contract",))

    def call(self, name: str, returns: Any, *values: Any, **options: Any) -> Any:
        kind = ir.FunctionType(returns, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, values, **options)


_VECTOR = Vector(LANES)
_TILE = types.UniTuple(_VECTOR, TILE)


@_operation(lambda *_: _VECTOR)
def splat(emit: _Emitter, number: Any) -> Any:
    return emit.pack(*emit.pieces(number))


@_operation(lambda *_: _VECTOR)
def load(emit: _Emitter, array: Any, offset: Any) -> Any:
    return emit.pack(emit.load(array, emit.index(offset)))


@_operation(lambda *_: _VECTOR)
def load_strided(emit: _Emitter, array: Any, offset: Any, stride: Any) -> Any:
    """Lane l is the element at offset + l * stride."""
    piece = _PIECE(ir.Undefined)
    for lane in range(LANES):
        element = emit.load(array, emit.step(emit.index(offset), emit.index(stride), lane), 1)
        piece = emit.builder.insert_element(piece, element, _INT(lane))
    return emit.pack(piece)


@_operation(lambda *_: types.void)
def store(emit: _Emitter, array: Any, offset: Any, vector: Any) -> None:
    emit.store(array, emit.index(offset), vector[0])


@_operation(lambda matrix, row, width: Vector(LANES * len(width)))
def load_row(emit: _Emitter, matrix: Any, row: Any, width: Any) -> Any:
    n, index = len(width[1]), emit.index(row)
    start = emit.builder.mul(index, index.type(n * LANES))
    return emit.pack(
        *(emit.load(matrix, emit.step(start, start.type(LANES), at)) for at in range(n))
    )


@_operation(lambda *_: types.void)
def store_row(emit: _Emitter, matrix: Any, row: Any, vector: Any) -> None:
    index = emit.index(row)
    emit.store(matrix, emit.builder.mul(index, index.type(vector[1].lanes)), vector[0])


@_operation(lambda *_: types.void)
def prefetch(emit: _Emitter, array: Any, offset: Any) -> None:
    """Start fetching an element's cache line. An offset past the end does no harm."""
    address = emit.address(array, emit.index(offset), 1, checked=False)
    pointer = emit.builder.bitcast(address, cgutils.voidptr_t)
    emit.call("llvm.prefetch.p0", ir.VoidType(), pointer, _INT(0), _INT(3), _INT(1))


@_operation(lambda *_: types.float32)
def total(emit: _Emitter, vector: Any) -> Any:
    """The sum of the lanes."""
    folded, *rest = emit.pieces(vector)
    for piece in rest:
        folded = emit.arithmetic("fadd", folded, piece)
    name = f"llvm.vector.reduce.fadd.v{LANES}f32"
    return emit.call(name, _FLOAT, _FLOAT(-0.0), folded, fastmath=("reassoc",))


@_operation(lambda *_: _VECTOR)
def sqrt(emit: _Emitter, vector: Any) -> Any:
    return emit.pack(emit.call(f"llvm.sqrt.v{LANES}f32", _PIECE, *emit.pieces(vector)))


@_operation(lambda *_: _VECTOR)
def if_above(emit: _Emitter, *operands: Any) -> Any:
    """Lane by lane, `c if a > b else d` for the operands a, b, c and d."""
    [a], [b], [c], [d] = map(emit.pieces, operands)
    return emit.pack(emit.builder.select(emit.builder.fcmp_ordered(">", a, b), c, d))


@_operation(lambda *_: types.uint32)
def lanes_above(emit: _Emitter, vector: Any, threshold: Any) -> Any:
    """A bit for each lane that exceeds the threshold."""
    above = emit.builder.fcmp_ordered(">", *emit.pieces(vector), *emit.pieces(threshold))
    return emit.builder.zext(emit.builder.bitcast(above, ir.IntType(LANES)), _INT)


@_operation(lambda *_: types.uint32)
def count_bits(emit: _Emitter, bits: Any) -> Any:
    return emit.builder.ctpop(bits[0])


@_operation(lambda *_: types.uint32)
def lowest_bit(emit: _Emitter, bits: Any) -> Any:
    return emit.builder.cttz(bits[0], ir.IntType(1)(1))


@_operation(lambda *_: _TILE)
def load_tile(emit: _Emitter, array: Any, offset: Any, stride: Any) -> Any:
    offsets = (emit.step(emit.index(offset), emit.index(stride), row) for row in range(TILE))
    return emit.pack(*(emit.pack(emit.load(array, at)) for at in offsets))


@_operation(lambda *_: types.void)
def store_tile(emit: _Emitter, array: Any, offset: Any, stride: Any, tile: Any) -> None:
    for row, vector in enumerate(cgutils.unpack_tuple(emit.builder, tile[0])):
        emit.store(array, emit.step(emit.index(offset), emit.index(stride), row), vector)


@_operation(lambda *_: _TILE)
def add_outer(emit: _Emitter, tile: Any, array: Any, offset: Any, vector: Any) -> Any:
    """tile[t] + array[offset + t] * vector, for each t."""
    start, rows = emit.index(offset), []
    for row, before in enumerate(cgutils.unpack_tuple(emit.builder, tile[0])):
        number = emit.load(array, emit.builder.add(start, start.type(row)), 1)
        rows.append(
            emit.multiply_add(before, *emit.pieces((number, types.float32)), *emit.pieces(vector))
        )
    return emit.pack(*rows)


@_operation(lambda *_: _TILE)
def add_scaled(emit: _Emitter, tile: Any, array: Any, offset: Any, stride: Any, number: Any) -> Any:
    """tile[t] + number * load(array, offset + t * stride), for each t."""
    rows = []
    for row, before in enumerate(cgutils.unpack_tuple(emit.builder, tile[0])):
        vector = emit.load(array, emit.step(emit.index(offset), emit.index(stride), row))
        rows.append(emit.multiply_add(before, emit.pieces(number)[0], vector))
    return emit.pack(*rows)


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    def typer(left: Any, right: Any) -> Vector | None:
        vectors = {kind for kind in (left, right) if not isinstance(kind, types.Number)}
        kind = vectors.pop() if len(vectors) == 1 else None
        return kind if isinstance(kind, Vector) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit, n = _Emitter(context, builder), signature.return_type.lanes // LANES
        left, right = (emit.pieces(each, n) for each in zip(values, signature.args, strict=True))
        return emit.pack(*map(partial(emit.arithmetic, instruction), left, right, strict=True))

    type_callable(function)(lambda _: typer)
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *kinds)(generate)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)
