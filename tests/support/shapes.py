"""Synthetic programs that each grow in one direction."""

from support.sass import INSN
from support.synthetic import ALLOC, PROGBITS, Cubin


def kernels(cubin, count):
    """Each calls a pointer, which the module's data may hold."""
    cubin.add(".nv.global.init", PROGBITS, ALLOC, bytes(range(256)) * count)
    for _ in range(count):
        kernel = cubin.kernel()
        kernel.call_local_pointer()
        kernel.exit()
        cubin.local_function(kernel)
        kernel.ret_local()


def sites_in_one_kernel(cubin, count):
    kernel = cubin.kernel()
    for _ in range(count):
        kernel.switch(3)
    kernel.exit()


def targets_of_one_branch(cubin, count):
    kernel = cubin.kernel()
    kernel.switch(count)
    kernel.exit()


def relative_calls_of_one_function(cubin, count):
    kernel = cubin.kernel()
    callee = len(kernel.code) + (3 * count + 1) * INSN
    for _ in range(count):
        kernel.call_local(callee)
    kernel.exit()
    cubin.local_function(kernel)
    kernel.save_link()
    kernel.restore_link()
    kernel.ret_local()


def absolute_calls_of_one_function(cubin, count):
    kernel, callee = cubin.kernel(), cubin.function()
    for _ in range(count):
        kernel.call(callee)
    kernel.exit()
    callee.ret()


def targets_of_one_call(cubin, count):
    kernel = cubin.kernel()
    kernel.call_pointer()
    kernel.exit()
    callees = [cubin.function() for _ in range(count)]
    for callee in callees:
        callee.ret()
    cubin.take_addresses(callees)


def depth_of_calls(cubin, count):
    """Callees come before their callers, and the outermost has a call path."""
    callee = None
    for _ in range(count):
        function = cubin.function()
        function.save_link()
        if callee:
            function.call(callee)
        function.restore_link()
        function.ret()
        callee = function
    kernel = cubin.kernel()
    kernel.call(callee)
    kernel.call(callee)
    kernel.exit()


LINEAR = [
    kernels,
    sites_in_one_kernel,
    targets_of_one_branch,
    relative_calls_of_one_function,
    depth_of_calls,
    absolute_calls_of_one_function,
    targets_of_one_call,
]


def write(shape, count, folder):
    cubin = Cubin()
    shape(cubin, count)
    return cubin.write(folder / f"{shape.__name__}-{count}.cubin")
