#include "shim/bounds/replay.h"

#include <pthread.h>
#include <string.h>

#include "shim/bounds/changes.h"
#include "shim/bounds/lanes.h"
#include "shim/driver.h"
#include "shim/memory/objects.h"
#include "shim/process.h"

enum {
    BUCKET_BITS = 10,
    MAX_TABLES = 16, /* nodes in further contexts keep the standing table */
};

struct replay {
    struct replay *next; /* in its bucket */
    CUgraphExec exec;
    CUgraph graph;
    bool owns_graph; /* the program has destroyed it */
    bool runs_from_device;

    pthread_mutex_t lock; /* covers the rest */
    struct node_list list;
    bool lacks_nodes; /* some have no handle any more */
    bool is_lost;     /* an update could not be followed, so the list is not to be given back */
    bool has_new_nodes;
    bool is_fresh; /* the others were true at that moment */
    struct moment fresh_at;
    struct ranges watched; /* in order, and apart */
    struct wanted_table {
        struct station *station; /* in order of address, which is the order of locking */
        uint64_t address;        /* that its nodes have, or 0 */
    } tables[MAX_TABLES];
    size_t table_count;
};

/* The process lock covers these, and the first members of each. */
static struct replay *buckets[1 << BUCKET_BITS];

static const struct subject subject = {.what = "a graph"};

static struct replay **find_link(CUgraphExec exec)
{
    struct replay **link =
        &buckets[(uintptr_t)exec * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];

    while (*link && (*link)->exec != exec)
        link = &(*link)->next;
    return link;
}

static struct replay *lock_replay(CUgraphExec exec)
{
    process_lock();

    struct replay *replay = *find_link(exec);

    process_unlock();
    if (replay)
        (void)pthread_mutex_lock(&replay->lock);
    return replay;
}

static void unlock_replay(struct replay *replay)
{
    (void)pthread_mutex_unlock(&replay->lock);
}

bool replay_adopts(CUgraph graph)
{
    struct replay *found = NULL;

    process_lock();
    for (size_t i = 0; !found && i < ARRAY_LENGTH(buckets); i++)
        for (found = buckets[i]; found && found->graph != graph;)
            found = found->next;
    if (found)
        found->owns_graph = true;
    process_unlock();
    return found;
}

static void free_replay(struct replay *replay)
{
    node_list_free(&replay->list);
    ranges_free(&replay->watched);
    free(replay);
}

/* Excludes replay_lose_node(), which looks into graphs that other threads may be ending. */
static pthread_mutex_t removal_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void replay_remove(CUgraphExec exec)
{
    (void)pthread_mutex_lock(&removal_lock);
    process_lock();

    struct replay **link = find_link(exec);
    struct replay *replay = *link;

    if (replay)
        *link = replay->next;
    process_unlock();
    (void)pthread_mutex_unlock(&removal_lock);
    if (!replay)
        return;
    if (replay->owns_graph && !replay_adopts(replay->graph))
        (void)driver.cuGraphDestroy(replay->graph);
    free_replay(replay);
}

/* A kernel can change such a node's arguments, and the host would neither know nor keep them. */
static bool retire_if_updatable(struct graph_node *node, CUgraphExec exec, struct error *error)
{
    return !node->is_device_updatable || node_retire(node, exec, error);
}

static bool read_graph(struct replay *replay, struct error *error)
{
    bool ok = walk_graph(replay->graph, &replay->list, error);

    for (size_t i = 0; ok && i < replay->list.count; i++)
        ok = retire_if_updatable(&replay->list.nodes[i], replay->exec, error);
    return ok;
}

CUresult replay_add(CUgraphExec exec, CUgraph graph, unsigned long long flags)
{
    struct error error;
    struct replay *replay = array_new(1, sizeof(*replay), &error);

    replay_remove(exec); /* one that ended with its context */
    if (replay)
        *replay = (struct replay){
            .exec = exec,
            .graph = graph,
            .runs_from_device = flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH,
            .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
        };
    if (!replay || !read_graph(replay, &error)) {
        if (replay)
            free_replay(replay);
        return report_verdict(&subject, &error);
    }
    process_lock();
    *find_link(exec) = replay;
    process_unlock();
    return CUDA_SUCCESS;
}

static struct graph_node *find_node(const struct replay *replay, CUgraphNode handle)
{
    for (size_t i = 0; i < replay->list.count; i++)
        if (replay->list.nodes[i].handle == handle)
            return &replay->list.nodes[i];
    return NULL;
}

static CUresult end_update(struct replay *replay, bool ok, const struct error *error)
{
    replay->has_new_nodes = true;
    replay->is_lost |= !ok;
    unlock_replay(replay);
    return ok ? CUDA_SUCCESS : report_verdict(&subject, error);
}

CUresult replay_set_kernel(CUgraphExec exec, CUgraphNode node,
                           const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    struct replay *replay = lock_replay(exec);
    struct error error;

    if (!replay)
        return CUDA_SUCCESS;

    struct graph_node *found = find_node(replay, node);

    return end_update(
        replay,
        !found || (node_read(found, params, &error) && retire_if_updatable(found, exec, &error)),
        &error);
}

bool replay_allows_update(CUgraphExec exec)
{
    struct replay *replay = lock_replay(exec);
    bool allows = !replay || !replay->lacks_nodes;

    if (replay)
        unlock_replay(replay);
    return allows;
}

static bool take_nodes(struct graph_node *nodes, size_t count, struct node_list *source,
                       struct error *error)
{
    if (source->count != count)
        return error_set(error, REASON_DRIVER_FAILED, "an update has changed its nodes");
    for (size_t i = 0; i < count; i++) {
        struct graph_node old = nodes[i];

        if (!old.handle && source->nodes[i].station)
            return error_set(error, REASON_UNKNOWN_VARIANT,
                             "an update has set a node whose original was destroyed");
        nodes[i] = source->nodes[i];
        nodes[i].handle = old.handle;
        source->nodes[i] = old;
    }
    return true;
}

CUresult replay_set_graph(CUgraphExec exec, CUgraphNode node, CUgraph source)
{
    struct replay *replay = lock_replay(exec);
    struct node_list list = {0};
    struct error error;

    if (!replay)
        return CUDA_SUCCESS;

    struct graph_node *holder = node ? find_node(replay, node) : NULL;
    bool ok = (holder || !node ||
               error_set(&error, REASON_UNKNOWN_VARIANT, "an update names an unknown node")) &&
              walk_graph(source, &list, &error) &&
              (holder ? take_nodes(holder + 1, holder->inner_count, &list, &error)
                      : take_nodes(replay->list.nodes, replay->list.count, &list, &error));

    if (ok && !holder)
        ranges_free(&replay->list.allocations);
    for (size_t i = 0; ok && i < list.allocations.count; i++)
        ok = ranges_add(&replay->list.allocations, list.allocations.items[i], &error);
    node_list_free(&list);
    replay->is_fresh = false;
    return end_update(replay, ok, &error);
}

static bool retire_within(struct replay *replay, CUgraphNode handle, bool stays,
                          struct error *error)
{
    (void)pthread_mutex_lock(&replay->lock);

    struct graph_node *node = find_node(replay, handle);
    bool ok = true;

    for (size_t i = stays; node && i <= node->inner_count; i++) {
        ok = node_retire(node + i, replay->exec, error) && ok;
        node[i].handle = NULL;
        replay->lacks_nodes = true;
    }
    replay->is_lost |= !ok;
    unlock_replay(replay);
    return ok;
}

static struct replay *follow(struct replay *const *link)
{
    process_lock();

    struct replay *replay = *link;

    process_unlock();
    return replay;
}

CUresult replay_lose_node(CUgraphNode node, bool stays)
{
    struct error error;
    bool ok = true;

    (void)pthread_mutex_lock(&removal_lock);
    for (size_t i = 0; node && i < ARRAY_LENGTH(buckets); i++)
        for (struct replay *replay = follow(&buckets[i]); replay; replay = follow(&replay->next))
            ok = retire_within(replay, node, stays, &error) && ok;
    (void)pthread_mutex_unlock(&removal_lock);
    return ok ? CUDA_SUCCESS : report_verdict(&subject, &error);
}

static bool list_usable(struct ranges *usable, struct error *error)
{
    struct snapshot snapshot = {0};
    bool ok = objects_snapshot((struct snapshot_scope){0}, &snapshot, error);

    for (size_t i = 0; ok && i < snapshot.table->count; i++) {
        struct bounds_range *item = ARRAY_PUSH(usable->items, usable->count, error);

        if ((ok = item))
            *item = snapshot.table->objects[i];
    }
    free(snapshot.table);
    return ok;
}

static void want_table(struct replay *replay, struct station *station)
{
    struct wanted_table *tables = replay->tables;
    size_t at = 0;

    while (at < replay->table_count && (uintptr_t)tables[at].station < (uintptr_t)station)
        at++;
    if (at == replay->table_count || tables[at].station != station) {
        if (replay->table_count == MAX_TABLES)
            return;
        memmove(&tables[at + 1], &tables[at], (replay->table_count++ - at) * sizeof(*tables));
    }
    tables[at] = (struct wanted_table){station, 0};
}

/* Every node is to be refreshed. The graph's own allocations live again, as the launch makes them.
 */
static bool start_over(struct replay *replay, struct error *error)
{
    bool ok = true;

    ranges_free(&replay->watched);
    replay->table_count = 0;
    for (size_t i = 0; i < replay->list.count; i++)
        replay->list.nodes[i].is_fresh = false;
    for (size_t i = 0; ok && i < replay->list.allocations.count; i++) {
        struct bounds_range own = replay->list.allocations.items[i];

        objects_revive(own.start, own.end - own.start);
        ok = ranges_add(&replay->watched, own, error);
    }
    return ok;
}

static bool refresh_nodes(struct replay *replay, struct error *error)
{
    struct ranges usable = {0};
    bool ok = list_usable(&usable, error);

    for (size_t i = 0; ok && i < replay->list.count; i++) {
        struct graph_node *node = &replay->list.nodes[i];

        if (node->is_fresh)
            continue;
        ok = node_refresh(node, replay->exec, &usable, &replay->watched, error);
        /* The device launches such a graph whenever it likes, and so in no lane's order. */
        if (node->needs_table && !replay->runs_from_device)
            want_table(replay, node->station);
    }
    ranges_merge(&replay->watched);
    ranges_free(&usable);
    return ok;
}

static bool keep_fresh(struct replay *replay, struct error *error)
{
    struct moment now = changes_now();
    bool ok = true;

    if (replay->is_lost)
        return error_set(error, REASON_DRIVER_FAILED, "its bounds were lost in an update");
    if (!replay->is_fresh || changes_may_touch(&replay->fresh_at, &now, &replay->watched)) {
        ok = start_over(replay, error);
        now = changes_now();
        replay->has_new_nodes = true;
    }
    replay->is_fresh = ok && (!replay->has_new_nodes || refresh_nodes(replay, error));
    replay->has_new_nodes = false;
    replay->fresh_at = now;
    return replay->is_fresh;
}

static bool give_table(struct replay *replay, struct wanted_table *table, uint64_t address,
                       struct error *error)
{
    if (table->address == address)
        return true;
    table->address = 0;
    for (size_t i = 0; i < replay->list.count; i++) {
        struct graph_node *node = &replay->list.nodes[i];

        if (node->needs_table && node->station == table->station &&
            !node_set_table(node, replay->exec, address, error))
            return false;
    }
    table->address = address;
    return true;
}

CUresult replay_run(__typeof__(cuGraphLaunch) *call, CUgraphExec exec, CUstream stream,
                    CUstream own)
{
    struct replay *replay = lock_replay(exec);
    struct lane_hold holds[MAX_TABLES];
    size_t held_count = 0;
    struct error error;

    if (!replay)
        return call(exec, stream);

    bool ok = keep_fresh(replay, &error);

    for (; ok && held_count < replay->table_count; held_count++) {
        struct wanted_table *table = &replay->tables[held_count];
        uint64_t address;

        ok = lanes_take(table->station, own, NULL, &holds[held_count], &address, &error) &&
             give_table(replay, table, address, &error);
    }

    CUresult result = ok ? CUDA_SUCCESS : report_verdict(&subject, &error);

    if (result == CUDA_SUCCESS)
        result = call(exec, stream);
    while (held_count > 0)
        lanes_release(&holds[--held_count]);
    unlock_replay(replay);
    return result;
}
