"""Tells whether Python has changed, in place, the layout of an ndarray that native code holds."""

from autograph.runtime.native.ir import I1, I32, I64, PTR, Function, Module, Value, constant
from autograph.runtime.native.support import ndarrays
from autograph.runtime.native.support.blocks import KEEPER, OBJECT, SEAL
from autograph.runtime.native.support.cpython import field, is_set, set_field

RESEAL = "autograph_reseal"

_MIXER = 0x9E3779B97F4A7C15


def define(module: Module) -> None:
    _reseal(module.function(RESEAL, I1, [PTR, I64]))


def _reseal(fn: Function) -> None:
    """Records a hash of the layout of each slot's ndarray, and says whether all those recorded before still hold."""
    slots, count = fn.parameters
    with fn.loop(0, count, carried=[constant(I1, True)]) as loop:
        block = fn.load(PTR, fn.offset(slots, loop.index, PTR))
        is_block = fn.and_(is_set(fn, block), fn.not_(fn.convert("ptrtoint", block, I1)))
        with fn.if_(is_block, loop.carried) as branch:
            keeper, old = field(fn, block, KEEPER), field(fn, block, SEAL, I64)
            array = fn.select(is_set(fn, keeper), keeper, field(fn, block, OBJECT))
            with fn.if_(is_set(fn, array), [constant(I64, 0)]) as is_boxed:
                is_boxed.carried = [_layout_hash(fn, array)]
            (new,) = is_boxed.carried
            set_field(fn, block, SEAL, new)
            branch.carried = [fn.and_(branch.carried[0], fn.or_(fn.icmp("eq", old, new), fn.icmp("eq", old, 0)))]
        loop.carried = branch.carried
    fn.ret(loop.carried[0])


def _layout_hash(fn: Function, array: Value) -> Value:
    def mixed(state: Value, *words: Value) -> Value:
        for word in words:
            state = fn.mul(fn.xor(fn.xor(state, fn.binary("lshr", state, 32)), word), _MIXER)
        return state

    rank = fn.convert("sext", field(fn, array, ndarrays.RANK, I32), I64)
    first = mixed(rank, field(fn, array, ndarrays.DATA, I64), field(fn, array, ndarrays.DESCR, I64))
    with fn.loop(0, rank, carried=[first]) as axes:
        tables = (field(fn, array, offset) for offset in (ndarrays.SIZES, ndarrays.STRIDES))
        axes.carried = [mixed(axes.carried[0], *(ndarrays.item(fn, table, axes.index) for table in tables))]
    return fn.or_(axes.carried[0], 1)
