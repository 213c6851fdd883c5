/*
 * The calls of CUDA 12.5 to 13.5 that the shim hooks or makes, so that it builds with an older
 * cuda.h. With a newer one the compiler compares the two.
 */
#ifndef WARPGUARD_SHIM_NEWER_API_H
#define WARPGUARD_SHIM_NEWER_API_H

#include <cuda.h>

#if CUDA_VERSION < 13030
typedef unsigned CUgraphRecaptureStatus;
typedef CUresult (*CUgraphRecaptureCallback)(void *data, CUgraphNode node,
                                             const CUgraphNodeParams *original,
                                             const CUgraphNodeParams *recaptured,
                                             CUgraphRecaptureStatus status);
#endif

/* NOLINTBEGIN(readability-redundant-declaration,readability-inconsistent-*) */
CUresult cuKernelGetLibrary(CUlibrary *library, CUkernel kernel);
CUresult cuFuncGetParamCount(CUfunction function, size_t *count);
CUresult cuKernelGetParamCount(CUkernel kernel, size_t *count);
CUresult cuGraphNodeGetParams(CUgraphNode node, CUgraphNodeParams *params);
__typeof__(cuGraphAddNode_v2) cuGraphAddNode_v3;
__typeof__(cuGraphNodeSetParams) cuGraphNodeSetParams_v2;
CUresult cuStreamBeginRecaptureToGraph(CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                                       CUgraphRecaptureCallback callback, void *data);
__typeof__(cuStreamBeginRecaptureToGraph) cuStreamBeginRecaptureToGraph_ptsz;
/* NOLINTEND(readability-redundant-declaration,readability-inconsistent-*) */

enum {
    NODE_TYPE_COPY_BATCH = 14,
    NODE_TYPE_FABRIC_BATCH = 18,
    FABRIC_OPERAND_POINTER = 1,
};

/* How the parameters of those nodes begin. */
struct copy_batch_node {
    size_t count;
    const CUdeviceptr *to;
    const CUdeviceptr *from;
    const size_t *sizes;
};

struct fabric_batch_node {
    size_t count;
    const struct fabric_copy *copies;
};

struct fabric_copy {
    struct fabric_operand {
        unsigned type;
        CUdeviceptr pointer;
        CUmemLocation hint;
    } from, to;
    size_t size;
    unsigned flags;
};

#if CUDA_VERSION >= 13050
#include <stddef.h>

#define SAME_PLACE(ours, member, theirs, their_member)                                             \
    (offsetof(struct ours, member) == offsetof(theirs, their_member))

_Static_assert(NODE_TYPE_COPY_BATCH == (int)CU_GRAPH_NODE_TYPE_MEMCPY_BATCH &&
                   SAME_PLACE(copy_batch_node, to, CUDA_MEMCPY_BATCH_NODE_PARAMS, dsts) &&
                   SAME_PLACE(copy_batch_node, from, CUDA_MEMCPY_BATCH_NODE_PARAMS, srcs) &&
                   SAME_PLACE(copy_batch_node, sizes, CUDA_MEMCPY_BATCH_NODE_PARAMS, sizes),
               "a batch node has changed");
_Static_assert(NODE_TYPE_FABRIC_BATCH == (int)CU_GRAPH_NODE_TYPE_FABRIC_CPY_BATCH &&
                   FABRIC_OPERAND_POINTER == (int)CU_FABRIC_COPY_OPERAND_TYPE_POINTER &&
                   SAME_PLACE(fabric_batch_node, copies, CUDA_FABRIC_CPY_BATCH_NODE_PARAMS,
                              opList) &&
                   SAME_PLACE(fabric_copy, to.pointer, CUDA_FABRIC_COPY_BATCH_OP, dst.op.ptr.ptr) &&
                   SAME_PLACE(fabric_copy, size, CUDA_FABRIC_COPY_BATCH_OP, size) &&
                   sizeof(struct fabric_copy) == sizeof(CUDA_FABRIC_COPY_BATCH_OP),
               "a fabric copy has changed");
#undef SAME_PLACE
#endif

#endif
