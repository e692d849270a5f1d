"""Takes MIB on its one GPU through CUDA's driver API, prints that GPU's UUID, and waits to be stopped."""

import ctypes
import signal
import sys
import uuid

cuda = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    if error := getattr(cuda, name)(*arguments):
        sys.exit(f"{name} failed with {error}")


count, device, context, memory = ctypes.c_int(), ctypes.c_int(), ctypes.c_void_p(), ctypes.c_uint64()
identity, size = ctypes.create_string_buffer(16), ctypes.c_size_t(int(sys.argv[1]) << 20)
call("cuInit", 0)
call("cuDeviceGetCount", ctypes.byref(count))
call("cuDeviceGet", ctypes.byref(device), 0)
call("cuDeviceGetUuid_v2", identity, device)  # a MIG slice's own, where it is one
call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
call("cuCtxSetCurrent", context)
call("cuMemAlloc_v2", ctypes.byref(memory), size)
call("cuMemsetD8_v2", memory, ctypes.c_ubyte(1), size)
call("cuCtxSynchronize")
print("holding", count.value, uuid.UUID(bytes=identity.raw))
signal.pause()
