"""Keeps a function's own lists, deques, heaps, dicts and sets of numbers unboxed, until Python needs to see them.

Their members are records in a `bytearray`, which four nodes reach:

    buffer()
    resize(buffer, size)            gives the address of its bytes, which keep their values
    peek(buffer, address)
    poke(buffer, address, value)
"""

from autograph.runtime.passes.containers.unboxing import unbox_containers

__all__ = ["unbox_containers"]
