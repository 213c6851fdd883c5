#include "tools/upkeep/holdings.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "cache/bundle.h"
#include "image/ptx.h"
#include "tools/modules.h"
#include "tools/report/events.h"

/* No file has this identity. */
#define OPERANDS ""

bool holdings_init(struct holdings *holdings, const struct invocation *call, struct error *error)
{
    *holdings = (struct holdings){
        .call = call, .scans = json_object(), .listed = json_object(), .bundle_ids = json_object()};
    return modules_thread_count(call, &holdings->thread_count, error);
}

void holdings_free(struct holdings *holdings)
{
    json_decref(holdings->scans);
    json_decref(holdings->listed);
    json_decref(holdings->bundle_ids);
}

static void add_digest(json_t *digests, const struct digest *digest)
{
    char text[DIGEST_TEXT_BYTES];

    digest_to_text(digest, text);
    json_object_set_new(digests, text, json_true());
}

static bool has_digest(const json_t *digests, const struct digest *digest)
{
    char text[DIGEST_TEXT_BYTES];

    digest_to_text(digest, text);
    return json_object_get(digests, text);
}

struct collector {
    pthread_mutex_t mutex;
    json_t *digests;
};

/* Earlier releases stored a job without its fatbin's flags, and the shim still takes that entry. */
static bool digest_without_flags(struct bytes encoded, struct digest *digest, struct error *error)
{
    struct ptx_job job;

    if (!ptx_job_decode(encoded, &job, error))
        return false;
    job.flags = (struct ptx_flags){0};
    return ptx_job_digest(&job, digest, error);
}

static enum handled collect(void *context, const struct module *module, struct error *error)
{
    struct collector *collector = context;
    struct digest flagless = module->key.digest;

    if (module->key.ptx_sm && !digest_without_flags(module->bytes, &flagless, error))
        return HANDLED_FAILED;
    pthread_mutex_lock(&collector->mutex);
    add_digest(collector->digests, &module->key.digest);
    add_digest(collector->digests, &flagless);
    pthread_mutex_unlock(&collector->mutex);
    return HANDLED_OK;
}

/* Leaves the cubins if `ptx_sm` is 0, and else the PTX, as jobs for that GPU. */
static void narrow(struct module_set *set, uint32_t ptx_sm)
{
    size_t total = set->count;

    set->count = 0;
    for (size_t i = 0; i < total; i++) {
        struct module_place place = set->places[i];
        bool is_ptx = place.entry.kind == IMAGE_PTX;

        if (is_ptx && !place.gpu_sm)
            place.gpu_sm = ptx_sm;
        if (ptx_sm ? is_ptx && module_is_loadable_ptx(&place) : !is_ptx)
            set->places[set->count++] = place;
        else
            free(place.member);
    }
}

static struct module_set empty_set(const struct holdings *holdings)
{
    return (struct module_set){.config = &holdings->call->config,
                               .thread_count = holdings->thread_count,
                               .other_archs = json_object()};
}

/* The scans for the modules of one kind, by file. */
static json_t *scans_of_kind(const struct holdings *holdings, uint32_t ptx_sm)
{
    char kind[16];

    snprintf(kind, sizeof(kind), "%u", ptx_sm);
    return object_at(holdings->scans, kind);
}

/* Hashes a scanned set's modules of one kind, remembers them under `name`, and frees the set. */
static json_t *finish_scan(const struct holdings *holdings, struct module_set *set,
                           const char *name, uint32_t ptx_sm)
{
    struct collector collector = {PTHREAD_MUTEX_INITIALIZER, json_object()};

    narrow(set, ptx_sm);
    modules_process(set, "reading modules", collect, &collector);

    json_t *digests = set->inputs.status ? json_null() : json_incref(collector.digests);

    json_object_set_new(scans_of_kind(holdings, ptx_sm), name, digests);
    json_decref(collector.digests);
    modules_free(set);
    return digests;
}

static bool starts_with(const char *path, const char *magic)
{
    struct buffer start = {0};
    struct error ignored; /* the scan reports an unreadable file */
    bool answer = file_read_range(path, 0, strlen(magic), &start, &ignored) &&
                  memcmp(start.data, magic, start.size) == 0;

    buffer_free(&start);
    return answer;
}

/* Keeping too much is harmless, so it does not matter who signed it. */
static void list_bundle(struct holdings *holdings, const char *path, struct inputs *inputs)
{
    struct bundle_reader reader;
    struct error error;
    bool ok = bundle_open(path, &reader, &error);

    if (ok)
        add_digest(holdings->bundle_ids, &reader.id);
    for (size_t i = 0; ok && i < reader.entry_count; i++) {
        struct cache_entry entry;

        ok = bundle_next_record(&reader, &entry, &error);
        add_digest(holdings->listed, &entry.record.key.digest);
        cache_entry_free(&entry);
    }
    bundle_close(&reader);
    if (!ok)
        inputs_fail(inputs, path, &error);
}

static void list_log(struct holdings *holdings, char *path, struct inputs *inputs)
{
    const struct invocation one_log = {.operands = (char *[]){path, NULL}, .operand_count = 1};
    json_t *summary = events_summarize(&one_log, inputs);
    json_t *loads = json_object_get(summary, "loads");

    for (size_t i = 0; i < json_array_size(loads); i++)
        json_object_set_new(holdings->listed, text_at(json_array_get(loads, i), "digest"),
                            json_true());
    json_decref(summary);
}

static json_t *scan_operands(struct holdings *holdings, uint32_t ptx_sm)
{
    const struct invocation *call = holdings->call;
    struct module_set set = empty_set(holdings);
    struct inputs *inputs = &set.inputs;

    for (size_t i = 0; i < call->operand_count; i++)
        inputs_add(inputs, call->operands[i], true);
    for (size_t i = 0; i < inputs->count; i++) {
        struct input *input = &inputs->files[i];
        bool is_bundle = starts_with(input->path, BUNDLE_MAGIC);
        bool is_log = input->named && starts_with(input->path, "{");

        input->named &= !is_bundle && !is_log;
        if (is_bundle && !ptx_sm)
            list_bundle(holdings, input->path, inputs);
        if (is_log && !ptx_sm)
            list_log(holdings, input->path, inputs);
    }
    modules_scan(&set);
    holdings->status = json_object_size(holdings->listed) ? inputs->status : modules_status(&set);

    json_t *digests = finish_scan(holdings, &set, OPERANDS, ptx_sm);

    if (json_is_null(digests) && !holdings->status)
        holdings->status = STATUS_FILE;
    return digests;
}

void holdings_read_operands(struct holdings *holdings)
{
    scan_operands(holdings, 0);
}

bool holdings_operands_hold(struct holdings *holdings, const struct cache_key *key)
{
    const json_t *digests = json_object_get(scans_of_kind(holdings, key->ptx_sm), OPERANDS);

    if (!digests && !holdings->status)
        digests = scan_operands(holdings, key->ptx_sm);
    return has_digest(digests, &key->digest) || has_digest(holdings->listed, &key->digest);
}

/* Cuts "ARCHIVE(MEMBER)" down to the file. On failure errno says why. */
static bool find_file(char *path, struct stat *status)
{
    bool may_be_member = path[strlen(path) - 1] == ')';

    while (stat(path, status) != 0) {
        char *member = may_be_member ? strrchr(path, '(') : NULL;

        if (!member || (errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG))
            return false;
        *member = '\0';
    }
    return true;
}

bool holdings_source_lacks(struct holdings *holdings, const char *path, const struct cache_key *key)
{
    char file[CACHE_SOURCE_BYTES];
    char identity[FILE_IDENTITY_BYTES];
    struct stat status;

    /* A path of this length was cut short. */
    if (snprintf(file, sizeof(file), "%s", path) >= (int)sizeof(file) - 1)
        return false;
    if (!find_file(file, &status))
        return errno == ENOENT || errno == ENOTDIR;
    if (!S_ISREG(status.st_mode))
        return true;
    file_identity(&status, identity);

    const json_t *digests = json_object_get(scans_of_kind(holdings, key->ptx_sm), identity);

    if (!digests) {
        struct module_set set = empty_set(holdings);

        inputs_add(&set.inputs, file, false);
        /* It is no failure if it has stopped being code. */
        for (size_t i = 0; i < set.inputs.count; i++)
            set.inputs.files[i].named = false;
        modules_scan(&set);
        digests = finish_scan(holdings, &set, identity, key->ptx_sm);
        if (json_is_null(digests))
            complain("keeping the entries that came from %s", file);
    }
    return !json_is_null(digests) && !has_digest(digests, &key->digest);
}
