"""Gives each CuPy array its own bounds under `warpguard run --bounds`, and otherwise does nothing.

Import it before the first array is made. It makes the two calls of warpguard_pool.h.
"""

import ctypes
from typing import Any

import cupy  # type: ignore[import-not-found,import-untyped,unused-ignore]


class Table(ctypes.Structure):
    _fields_ = [
        ("allocated", ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)),
        ("freed", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
    ]


class Piece:
    """Declared for as long as it keeps the pool's own pointer from going back."""

    def __init__(self, table: Table, pointer: Any, size: int) -> None:
        self.freed, self.pointer = table.freed, pointer
        table.allocated(pointer.ptr, size)

    def __del__(self) -> None:
        self.freed(self.pointer.ptr)


def install() -> None:
    found = ctypes.POINTER(Table)()
    if ctypes.CDLL("libcuda.so.1").cuGetExportTable(ctypes.byref(found), b"WarpGuard pool 1") != 0:
        return
    table, pool = found.contents, cupy.get_default_memory_pool()

    def allocate(size: int) -> Any:
        pointer = pool.malloc(size)
        if size == 0:
            return pointer
        piece = Piece(table, pointer, size)
        memory = cupy.cuda.UnownedMemory(pointer.ptr, size, piece, pointer.device_id)
        return cupy.cuda.MemoryPointer(memory, 0)

    cupy.cuda.set_allocator(allocate)


install()
