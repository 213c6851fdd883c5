/*
 * The copies and memsets that memory.c lacks. They only succeed, so they need no prototype from
 * cuda.h, which this file must not include.
 */
#define SUCCEEDS(name)                                                                             \
    __attribute__((visibility("default"))) int name(void);                                         \
    int name(void)                                                                                 \
    {                                                                                              \
        return 0;                                                                                  \
    }
#define BLOCKING(name) SUCCEEDS(name) SUCCEEDS(name##_ptds)
#define IN_STREAM(name) SUCCEEDS(name) SUCCEEDS(name##_ptsz)

BLOCKING(cuMemcpy)
BLOCKING(cuMemcpy2D_v2)
BLOCKING(cuMemcpy2DUnaligned_v2)
BLOCKING(cuMemcpy3D_v2)
BLOCKING(cuMemcpy3DPeer)
BLOCKING(cuMemcpyAtoD_v2)
BLOCKING(cuMemcpyAtoH_v2)
BLOCKING(cuMemcpyDtoA_v2)
BLOCKING(cuMemcpyDtoD_v2)
BLOCKING(cuMemcpyHtoA_v2)
BLOCKING(cuMemcpyPeer)
BLOCKING(cuMemsetD16_v2)
BLOCKING(cuMemsetD32_v2)
BLOCKING(cuMemsetD2D8_v2)
BLOCKING(cuMemsetD2D16_v2)
BLOCKING(cuMemsetD2D32_v2)
IN_STREAM(cuFabricCpyBatchAsync)
IN_STREAM(cuMemcpyAsync)
IN_STREAM(cuMemcpy2DAsync_v2)
IN_STREAM(cuMemcpy3DAsync_v2)
IN_STREAM(cuMemcpy3DBatchAsync)
IN_STREAM(cuMemcpy3DBatchAsync_v2)
IN_STREAM(cuMemcpy3DPeerAsync)
IN_STREAM(cuMemcpyAtoHAsync_v2)
IN_STREAM(cuMemcpyBatchAsync)
IN_STREAM(cuMemcpyBatchAsync_v2)
IN_STREAM(cuMemcpyDtoDAsync_v2)
IN_STREAM(cuMemcpyHtoAAsync_v2)
IN_STREAM(cuMemcpyPeerAsync)
IN_STREAM(cuMemcpyWithAttributesAsync)
IN_STREAM(cuMemcpy3DWithAttributesAsync)
IN_STREAM(cuMemsetD16Async)
IN_STREAM(cuMemsetD2D8Async)
IN_STREAM(cuMemsetD2D16Async)
IN_STREAM(cuMemsetD2D32Async)
SUCCEEDS(cuGraphAddMemcpyNode)
SUCCEEDS(cuGraphAddMemsetNode)
SUCCEEDS(cuMemcpyDtoH_v2_ptds)
SUCCEEDS(cuMemcpyDtoHAsync_v2_ptsz)
SUCCEEDS(cuMemcpyHtoD_v2_ptds)
SUCCEEDS(cuMemcpyHtoDAsync_v2_ptsz)
SUCCEEDS(cuMemsetD8_v2_ptds)
SUCCEEDS(cuMemsetD8Async_ptsz)
SUCCEEDS(cuMemsetD32Async_ptsz)
