#include "shim/recapture.h"

#include <pthread.h>
#include <stdlib.h>

#include "shim/driver.h"
#include "shim/graph.h"
#include "shim/process.h"
#include "shim/report.h"

/* The process lock covers the list, and each one's nodes. */
struct recapture {
    struct recapture *_Atomic next;
    CUstream stream;
    pthread_t thread;
    CUgraph graph;
    CUgraphRecaptureCallback callback;
    void *data;
    struct old_node {
        const struct kernel *kernel; /* NULL once it has been launched again */
        struct node_marks marks;
    } * nodes;
    size_t node_count;
    size_t done_count; /* the nodes before this one have no kernel */
};

struct recapture *_Atomic recaptures;

/* The legacy stream cannot be captured, so NULL can only be the thread's own. */
static CUstream named(CUstream stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD;
}

static void free_recapture(struct recapture *recapture)
{
    if (recapture)
        free(recapture->nodes);
    free(recapture);
}

/* A graph that cannot be listed has no nodes here, and gets the driver's own error. */
static bool read_nodes(struct recapture *recapture, struct error *error)
{
    size_t count = 0;

    if (driver.cuGraphGetNodes(recapture->graph, NULL, &count) != CUDA_SUCCESS || count == 0)
        return true;

    CUgraphNode *handles = array_new(count, sizeof(CUgraphNode), error);

    recapture->nodes = handles ? array_new(count, sizeof(*recapture->nodes), error) : NULL;
    if (recapture->nodes &&
        driver.cuGraphGetNodes(recapture->graph, handles, &count) == CUDA_SUCCESS)
        recapture->node_count = count;
    for (size_t i = 0; i < recapture->node_count; i++)
        recapture->nodes[i].kernel = graph_read_marks(handles[i], &recapture->nodes[i].marks);
    free((void *)handles);
    return recapture->nodes;
}

/* Nodes must be made again in their first order, so a launch is its kernel's next node. */
static void take_marks(struct recapture *recapture, const struct kernel *kernel, uint8_t *param)
{
    struct old_node *nodes = recapture->nodes;

    while (recapture->done_count < recapture->node_count && !nodes[recapture->done_count].kernel)
        recapture->done_count++;
    for (size_t i = recapture->done_count; i < recapture->node_count; i++) {
        if (nodes[i].kernel == kernel) {
            nodes[i].kernel = NULL;
            graph_write_marks(kernel, &nodes[i].marks, param);
            return;
        }
    }
}

void recapture_reuse_marks(CUstream stream, const struct kernel *kernel, uint8_t *private_param)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUgraph graph = NULL;

    if (driver.cuStreamGetCaptureInfo_v2(named(stream), &status, NULL, &graph, NULL, NULL) !=
            CUDA_SUCCESS ||
        status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return;
    process_lock();

    struct recapture *recapture = recaptures;

    while (recapture && recapture->graph != graph)
        recapture = recapture->next;
    if (recapture)
        take_marks(recapture, kernel, private_param);
    process_unlock();
}

static CUresult tell_program(void *data, CUgraphNode node, const CUgraphNodeParams *original,
                             const CUgraphNodeParams *recaptured, CUgraphRecaptureStatus status)
{
    const struct recapture *recapture = data;
    const CUgraphNodeParams *given[] = {original, recaptured};
    CUgraphNodeParams shown[ARRAY_LENGTH(given)];
    struct node_view views[ARRAY_LENGTH(given)];

    for (size_t i = 0; i < ARRAY_LENGTH(given); i++) {
        if (given[i]) {
            shown[i] = *given[i];
            graph_hide_param(&shown[i], &views[i]);
            given[i] = &shown[i];
        }
    }
    return recapture->callback(recapture->data, node, given[0], given[1], status);
}

static CUresult begin(__typeof__(cuStreamBeginRecaptureToGraph) *call, CUstream stream,
                      CUstreamCaptureMode mode, CUgraph graph, CUgraphRecaptureCallback callback,
                      void *data)
{
    struct error error;
    struct recapture *recapture = array_new(1, sizeof(*recapture), &error);

    if (recapture)
        *recapture = (struct recapture){.stream = named(stream),
                                        .thread = pthread_self(),
                                        .graph = graph,
                                        .callback = callback,
                                        .data = data};

    CUresult result =
        recapture && read_nodes(recapture, &error)
            ? call(stream, mode, graph, callback ? tell_program : NULL, callback ? recapture : data)
            : report_refusal(&(struct subject){.what = "a recapture"}, &error);

    if (result != CUDA_SUCCESS || !recapture) {
        free_recapture(recapture);
        return result;
    }
    process_lock();
    recapture->next = recaptures;
    recaptures = recapture;
    process_unlock();
    return CUDA_SUCCESS;
}

CUresult hook_cuStreamBeginRecaptureToGraph(CUstream stream, CUstreamCaptureMode mode,
                                            CUgraph graph, CUgraphRecaptureCallback callback,
                                            void *data)
{
    return begin(driver.cuStreamBeginRecaptureToGraph, stream, mode, graph, callback, data);
}

CUresult hook_cuStreamBeginRecaptureToGraph_ptsz(CUstream stream, CUstreamCaptureMode mode,
                                                 CUgraph graph, CUgraphRecaptureCallback callback,
                                                 void *data)
{
    return begin(driver.cuStreamBeginRecaptureToGraph_ptsz, stream, mode, graph, callback, data);
}

static bool began_on(const struct recapture *recapture, CUstream stream)
{
    return recapture->stream == stream &&
           (stream != CU_STREAM_PER_THREAD || pthread_equal(recapture->thread, pthread_self()));
}

/* Some failures leave the capture going, and the driver may then still call back. */
static CUresult end(CUstream stream, CUresult result)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    struct recapture *_Atomic *link = &recaptures;

    if (!recaptures || (driver.cuStreamIsCapturing(named(stream), &status) == CUDA_SUCCESS &&
                        status != CU_STREAM_CAPTURE_STATUS_NONE))
        return result;
    process_lock();
    while (*link && !began_on(*link, named(stream)))
        link = &(*link)->next;

    struct recapture *ended = *link;

    if (ended)
        *link = ended->next;
    process_unlock();
    free_recapture(ended);
    return result;
}

CUresult hook_cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    return end(stream, driver.cuStreamEndCapture(stream, graph));
}

CUresult hook_cuStreamEndCapture_ptsz(CUstream stream, CUgraph *graph)
{
    return end(stream, driver.cuStreamEndCapture_ptsz(stream, graph));
}
