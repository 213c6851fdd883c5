"""The driver API through ctypes, for scenarios that run in a process of their own.

It serves the stand-in driver and the real one alike, and imports only the standard library.
"""

import ctypes
import struct
from ctypes import addressof, byref, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path

INVALID_VALUE = 1
OUT_OF_MEMORY = 2
DEINITIALIZED = 4
NO_DEVICE = 100
INVALID_IMAGE = 200
INVALID_CONTEXT = 201
NO_BINARY_FOR_GPU = 209
INVALID_PTX = 218
FILE_NOT_FOUND = 301
INVALID_HANDLE = 400
NOT_FOUND = 500
LAUNCH_FAILED = 719
NOT_PERMITTED = 800
NOT_SUPPORTED = 801

MODULE_LOADS = ["cuModuleLoad", "cuModuleLoadData", "cuModuleLoadDataEx", "cuModuleLoadFatBinary"]
LOADS = [*MODULE_LOADS, "cuLibraryLoadData", "cuLibraryLoadFromFile"]

DIRECT_LAUNCHES = [
    "cuLaunchKernel",
    "cuLaunchKernel_ptsz",
    "cuLaunchKernelEx",
    "cuLaunchKernelEx_ptsz",
]
COOPERATIVE_LAUNCHES = [
    "cuLaunchCooperativeKernel",
    "cuLaunchCooperativeKernel_ptsz",
    "cuLaunchCooperativeKernelMultiDevice",
]
LEGACY_LAUNCHES = ["cuLaunch", "cuLaunchGrid", "cuLaunchGridAsync"]
GRAPH_CALLS = [
    "cuGraphAddKernelNode",
    "cuGraphAddKernelNode_v2",
    "cuGraphAddNode",
    "cuGraphAddNode_v2",
    "cuGraphKernelNodeSetParams",
    "cuGraphKernelNodeSetParams_v2",
    "cuGraphNodeSetParams",
    "cuGraphExecKernelNodeSetParams",
    "cuGraphExecKernelNodeSetParams_v2",
    "cuGraphExecNodeSetParams",
]
# Every way to launch: a call, and whether the arguments come packed in `extra`.
ROUTES = [
    *((call, packed) for call in DIRECT_LAUNCHES + GRAPH_CALLS for packed in (False, True)),
    *((call, False) for call in COOPERATIVE_LAUNCHES + LEGACY_LAUNCHES),
]
# Those of CUDA 13.4, which only the stand-in driver is sure to have.
NEWER_GRAPH_CALLS = ["cuGraphAddNode_v3", "cuGraphNodeSetParams_v2"]
# These take a CUkernel as well as a CUfunction.
KERNEL_CALLS = [
    *DIRECT_LAUNCHES,
    *COOPERATIVE_LAUNCHES[:2],
    *NEWER_GRAPH_CALLS,
    *(call for call in GRAPH_CALLS if call.endswith("_v2") or "KernelNode" not in call),
]
SHAPE = (1, 1, 1, 1, 1, 1, 0)


def pointers(*values):
    return (c_void_p * len(values))(*values)


def numbers(*values):
    return (c_int * len(values))(*values)


def memory(content):
    """Bytes at an aligned address, with a NUL after them."""
    return ctypes.create_string_buffer(content)


def packed_bytes(extra):
    """The buffer of an `extra` list."""
    values = dict(zip(extra[0:4:2], extra[1:4:2], strict=True))
    return ctypes.string_at(values[1], c_size_t.from_address(values[2]).value)


class Arguments:
    """A pointer and a char, which is what the test kernels take, in both of the driver's forms."""

    def __init__(self, address=0x1122334455667788, small=3, packed=False):
        self.content = struct.pack("<Qb", address, small)
        self.buffer = memory(self.content)
        self.size = c_size_t(len(self.content))
        start = addressof(self.buffer)
        self.pointers = None if packed else pointers(start, start + 8)
        self.extra = pointers(1, start, 2, addressof(self.size), 0) if packed else None


class KernelNode(ctypes.Structure):
    _fields_ = [
        ("func", c_void_p),
        ("shape", c_uint * 7),
        ("pointers", ctypes.POINTER(c_void_p)),
        ("extra", ctypes.POINTER(c_void_p)),
        ("kern", c_void_p),
        ("ctx", c_void_p),
    ]


class AnyNode(ctypes.Structure):
    _fields_ = [("type", c_int * 4), ("kernel", KernelNode), ("rest", ctypes.c_char * 168)]


class Cuda:
    """`cuda.cuFoo(...)` gives the call's result. `ok` and `get` demand success."""

    def __init__(self, library):
        self.library = ctypes.CDLL(library)
        self.kernels = set()

    def __getattr__(self, name):
        return lambda *arguments: self.call(getattr(self.library, name), *arguments)

    @staticmethod
    def call(function, *arguments):
        if isinstance(function, int):
            function = ctypes.CFUNCTYPE(c_int)(function)
        return function(*(c_void_p(item) if isinstance(item, int) else item for item in arguments))

    def ok(self, name, *arguments):
        result = getattr(self, name)(*arguments)
        assert result == 0, f"{name} gave {result}"

    def get(self, name, *arguments):
        """Call a function whose first parameter is its output."""
        output = c_void_p()
        self.ok(name, byref(output), *arguments)
        return output.value or 0

    def start(self, device=0):
        self.ok("cuInit", 0)
        context = self.get("cuDevicePrimaryCtxRetain", device)
        self.ok("cuCtxSetCurrent", context)
        return context

    def address(self, name, version=13000, flags=0):
        found = c_void_p()
        self.ok("cuGetProcAddress_v2", name.encode(), byref(found), version, flags, None)
        return found.value

    def try_load(self, path, call="cuModuleLoadData", through=None):
        """Give the result and the handle. `through` is the call's address, if not the export's."""
        handle = c_void_p()
        from_file = call in ("cuModuleLoad", "cuLibraryLoadFromFile")
        image = str(path).encode() if from_file else memory(Path(path).read_bytes())
        function = through or getattr(self.library, call)
        return self.call(function, byref(handle), image, *[0] * 6), handle.value

    def load(self, path, call="cuModuleLoadData"):
        result, handle = self.try_load(path, call)
        assert result == 0, f"{call} gave {result}"
        return handle

    def function(self, path, name="scale", call="cuModuleLoadData"):
        """A CUfunction, or a CUkernel if the call loads a library."""
        getter = "cuModuleGetFunction" if call in MODULE_LOADS else "cuLibraryGetKernel"
        handle = self.get(getter, self.load(path, call), name.encode())
        (self.kernels.discard if call in MODULE_LOADS else self.kernels.add)(handle)
        return handle

    def launch(self, function, call="cuLaunchKernel", arguments=None, stream=None):
        """Launch by any of the ROUTES, and give the first result that is not success."""
        given = arguments or Arguments()
        if function in self.kernels and call not in KERNEL_CALLS:
            function = self.get("cuKernelGetFunction", function)
        if call in GRAPH_CALLS + NEWER_GRAPH_CALLS:
            return self._launch_graph(function, call, given)
        if call in LEGACY_LAUNCHES:
            self.ok("cuFuncSetBlockShape", function, 1, 1, 1)
            self.ok("cuParamSetv", function, 0, given.buffer, given.size)
            self.ok("cuParamSetSize", function, given.size)
            return getattr(self, call)(function, 1, 1, stream)
        if call.endswith("MultiDevice"):
            stream = stream or self.get("cuStreamCreate", 0)
            launch = struct.pack("P7IPP", function, *SHAPE, stream, addressof(given.pointers))
            return getattr(self, call)(memory(launch), 1, 0)
        if call.startswith("cuLaunchKernelEx"):
            config = memory(struct.pack("7IPPII", *SHAPE, stream or 0, 0, 0, 0))
            return getattr(self, call)(config, function, given.pointers, given.extra)
        return getattr(self, call)(function, *SHAPE, stream, given.pointers, given.extra)

    def node_params(self, function, arguments):
        func, kern = (None, function) if function in self.kernels else (function, None)
        return KernelNode(func, SHAPE, arguments.pointers, arguments.extra, kern)

    def run_graph(self, graph):
        return self.cuGraphLaunch(self.get("cuGraphInstantiateWithFlags", graph, 0), None)

    def _launch_graph(self, function, call, arguments):
        graph, node = self.get("cuGraphCreate", 0), c_void_p()
        params = self.node_params(function, arguments)
        params = byref(params if "KernelNode" in call else AnyNode(kernel=params))
        if "Add" in call:
            no_parents = [0] * (3 if call.startswith("cuGraphAddNode_v") else 2)
            result = getattr(self, call)(byref(node), graph, *no_parents, params)
            return result or self.run_graph(graph)

        # The node starts with other arguments, so that a lost update shows.
        decoy = Arguments(address=0, small=0)
        first = byref(self.node_params(function, decoy))
        if result := self.cuGraphAddKernelNode_v2(byref(node), graph, None, 0, first):
            return result
        if "Exec" not in call:
            return getattr(self, call)(node, params) or self.run_graph(graph)
        executable = self.get("cuGraphInstantiateWithFlags", graph, 0)
        return getattr(self, call)(executable, node, params) or self.cuGraphLaunch(executable, None)
