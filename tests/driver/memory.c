/* Registered host memory, stream capture and copies. A device address is the host's. */
#include "tests/driver/standin.h"

#include <string.h>

struct mapping {
    CUcontext context; /* NULL if the slot is free */
    uintptr_t start;
    size_t size;
};

static struct mapping mappings[256];
static bool is_capturing;
static _Thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static struct mapping *find_mapping(uint64_t address)
{
    for (size_t i = 0; i < ARRAY_LENGTH(mappings); i++)
        if (mappings[i].context && address - mappings[i].start < mappings[i].size)
            return &mappings[i];
    return NULL;
}

bool is_mapped(uint64_t address)
{
    return find_mapping(address) != NULL;
}

void end_mappings_in(CUcontext context)
{
    for (size_t i = 0; i < ARRAY_LENGTH(mappings); i++)
        if (mappings[i].context == context)
            mappings[i].context = NULL;
}

/* Capturing only forbids what the real driver forbids meanwhile. It builds no graph. */
CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    ENTER();
    (void)stream;
    is_capturing = mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    ENTER();
    (void)stream;
    *status = is_capturing || is_recapturing() ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                               : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult capture_verdict(void)
{
    return is_capturing && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED
               ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
               : CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode previous = capture_mode;

    capture_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *memory, size_t size, unsigned flags)
{
    ENTER();
    (void)flags;
    if (capture_verdict() != CUDA_SUCCESS)
        return capture_verdict();
    if (!stream_context(NULL))
        return CUDA_ERROR_INVALID_CONTEXT;
    if (is_mapped((uintptr_t)memory))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    for (size_t i = 0; i < ARRAY_LENGTH(mappings); i++) {
        if (!mappings[i].context) {
            mappings[i] = (struct mapping){stream_context(NULL), (uintptr_t)memory, size};
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemHostUnregister(void *memory)
{
    ENTER();
    if (!is_mapped((uintptr_t)memory))
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    find_mapping((uintptr_t)memory)->context = NULL;
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *memory, unsigned flags)
{
    ENTER();
    (void)flags;
    *address = (uintptr_t)memory;
    return is_mapped(*address) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemsetD8_v2(CUdeviceptr address, unsigned char value, size_t size)
{
    memset((void *)(uintptr_t)address, value, size);
    return cuCtxSynchronize();
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size)
{
    memcpy((void *)(uintptr_t)to, from, size);
    return cuCtxSynchronize();
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size)
{
    memcpy(to, (const void *)(uintptr_t)from, size);
    return cuCtxSynchronize();
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t size, CUstream stream)
{
    ENTER();
    memset((void *)(uintptr_t)address, value, size);
    return cuStreamSynchronize(stream);
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream stream)
{
    ENTER();
    if (address % sizeof(value))
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count; i++)
        ((unsigned *)(uintptr_t)address)[i] = value;
    return cuStreamSynchronize(stream);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    ENTER();
    memcpy(to, (const void *)(uintptr_t)from, size);
    return cuStreamSynchronize(stream);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    ENTER();
    memcpy((void *)(uintptr_t)to, from, size);
    trace("{\"call\":\"%s\",\"uploads_to\":%llu,\"bytes\":%zu,\"stream\":%llu}", __func__, to, size,
          stream_id(stream));
    return cuStreamSynchronize(stream);
}
