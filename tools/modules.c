#include "tools/modules.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/file.h"
#include "image/ptx.h"

enum {
    THREAD_LIMIT = 256,
};

json_t *json_arch(struct image_target target)
{
    static const char *const suffixes[] = {
        [TARGET_GENERIC] = "", [TARGET_FAMILY] = "f", [TARGET_EXACT] = "a"};

    return json_sprintf("sm_%u%s", target.sm, suffixes[target.scope]);
}

static void add_gpu(struct module_set *set, uint32_t sm)
{
    for (size_t i = 0; i < set->gpu_count; i++) {
        if (set->gpu_sms[i] == sm)
            return;
    }
    set->gpu_sms[set->gpu_count++] = sm;
}

/* "sm_90a" names the same GPU as "sm_90". */
static bool parse_arch(const char *text, uint32_t *sm)
{
    const char *digits = strncasecmp(text, "sm_", 3) == 0 ? text + 3 : text;
    size_t length = strspn(digits, "0123456789");
    const char *suffix = digits + length;

    *sm = (uint32_t)strtoul(digits, NULL, 10);
    return length <= 3 && *sm >= 10 &&
           (!suffix[0] || strcasecmp(suffix, "a") == 0 || strcasecmp(suffix, "f") == 0);
}

static bool read_archs(struct module_set *set, const struct words *archs, struct error *error)
{
    bool all = false;
    uint32_t sm;

    if (archs->count > GPU_LIMIT)
        return error_set(error, REASON_USAGE, "--arch is given more than %d times", GPU_LIMIT);
    for (size_t i = 0; i < archs->count; i++) {
        if (strcasecmp(archs->items[i], "all") == 0)
            all = true;
        else if (parse_arch(archs->items[i], &sm))
            add_gpu(set, sm);
        else
            return error_set(error, REASON_USAGE, "--arch takes a name such as sm_90, not `%s`",
                             archs->items[i]);
    }
    if (all)
        set->gpu_count = 0;
    return true;
}

static bool detect_archs(struct module_set *set, bool needs_target, struct error *error)
{
    struct gpu_list list;

    if (!gpu_list_load(set->config, &list, error)) {
        error->reason = REASON_USAGE;
        return !needs_target ||
               error_context(error, "no GPU found, so name one with --arch, such as --arch sm_90");
    }
    for (size_t i = 0; i < list.count; i++)
        add_gpu(set, list.gpus[i].sm);
    return true;
}

bool modules_thread_count(const struct invocation *call, unsigned *count, struct error *error)
{
    const char *jobs = option_value(call, OPTION_JOBS);
    cpu_set_t processors;
    uint32_t wanted = 1;

    if (jobs && (!config_parse_number(jobs, &wanted) || wanted == 0))
        return error_set(error, REASON_USAGE, "--jobs takes a number from 1 up, not `%s`", jobs);
    if (!jobs && sched_getaffinity(0, sizeof(processors), &processors) == 0)
        wanted = (uint32_t)CPU_COUNT(&processors);
    *count = wanted < THREAD_LIMIT ? wanted : THREAD_LIMIT;
    return true;
}

static bool init_set(struct module_set *set, const struct invocation *call, bool needs_target,
                     struct error *error)
{
    *set = (struct module_set){.config = &call->config, .other_archs = json_object()};
    if (!modules_thread_count(call, &set->thread_count, error))
        return false;
    if (option_given(call, OPTION_ARCH))
        return read_archs(set, &call->options[OPTION_ARCH], error);
    return detect_archs(set, needs_target, error);
}

struct finder {
    struct module_set *set;
    size_t file_index;
    struct bytes file;
};

static bool add_place(const struct finder *finder, const struct scan_hit *hit,
                      struct fatbin_entry entry, uint32_t gpu_sm, struct error *error)
{
    struct module_place *place = ARRAY_PUSH(finder->set->places, finder->set->count, error);

    if (!place)
        return false;
    *place = (struct module_place){
        .file_index = finder->file_index,
        .member = hit->member ? text_format(error, "%s", hit->member) : NULL,
        .offset = (uint64_t)(entry.stored.data - finder->file.data),
        .entry = entry,
        .in_fatbin = hit->image.kind == IMAGE_FATBIN,
        .place = hit->place,
        .gpu_sm = gpu_sm,
    };
    place->entry.stored.data = NULL;
    return !hit->member || place->member;
}

/*
 * `chosen` has what the driver would pick for each GPU. Its rivals of the same architecture are
 * taken too, such as sm_90 beside sm_90a: they are few, and the driver's tie-break is not
 * documented.
 */
static bool consider(const struct finder *finder, const struct scan_hit *hit,
                     const struct fatbin_entry *entry, const struct fatbin_entry *chosen,
                     struct error *error)
{
    struct module_set *set = finder->set;
    bool taken = false;

    if (entry->kind == IMAGE_OTHER)
        return true;
    if (set->gpu_count == 0 || set->inputs.files[finder->file_index].from_log)
        return add_place(finder, hit, *entry, 0, error);
    for (size_t i = 0; i < set->gpu_count; i++) {
        bool wanted = entry->kind == IMAGE_PTX
                          ? entry->stored.data == chosen[i].stored.data
                          : !taken && chosen[i].kind == IMAGE_CUBIN &&
                                entry->target.sm == chosen[i].target.sm &&
                                image_runs_on(IMAGE_CUBIN, entry->target, set->gpu_sms[i]);

        if (wanted && !add_place(finder, hit, *entry, set->gpu_sms[i], error))
            return false;
        taken |= wanted;
    }
    if (!taken) {
        json_t *name = json_arch(entry->target);

        json_object_set_new(set->other_archs, json_string_value(name), name);
    }
    return true;
}

static bool visit_image(void *context, const struct scan_hit *hit, struct error *error)
{
    const struct finder *finder = context;
    const struct module_set *set = finder->set;
    const struct image *image = &hit->image;
    struct fatbin_entry entry = {image->kind, image->target, .stored = image->bytes};
    struct fatbin_entry chosen[GPU_LIMIT] = {0};
    struct fatbin fatbin;

    for (size_t i = 0; i < set->gpu_count; i++) {
        chosen[i] = entry;
        if (image->kind == IMAGE_FATBIN
                ? !fatbin_select(image->bytes, set->gpu_sms[i], false, &chosen[i], error)
                : !image_runs_on(image->kind, image->target, set->gpu_sms[i]))
            chosen[i] = (struct fatbin_entry){.kind = IMAGE_OTHER};
    }
    if (image->kind != IMAGE_FATBIN)
        return consider(finder, hit, &entry, chosen, error);
    if (!fatbin_open(image->bytes, &fatbin, error))
        return false;
    while (fatbin.rest.size) {
        if (!fatbin_next(&fatbin, &entry, error) || !consider(finder, hit, &entry, chosen, error))
            return false;
    }
    return true;
}

/* A PTX job names its own GPU, whatever --arch says. */
static bool add_job(const struct finder *finder, struct error *error)
{
    const struct scan_hit hit = {.image.kind = IMAGE_PTX, .place = SCAN_WHOLE_FILE};
    struct ptx_job job;

    return ptx_job_decode(finder->file, &job, error) &&
           add_place(finder, &hit, (struct fatbin_entry){IMAGE_PTX, .stored = finder->file},
                     job.gpu_sm, error);
}

static void find_in_file(struct module_set *set, size_t file_index)
{
    const struct input *input = &set->inputs.files[file_index];
    struct finder finder = {.set = set, .file_index = file_index};
    struct error error;
    bool ok = file_map(input->path, &finder.file, &error) &&
              (ptx_is_job(finder.file) ? add_job(&finder, &error)
                                       : scan_file(finder.file, visit_image, &finder, &error));

    file_unmap(&finder.file);
    if (!ok && (input->named || error.reason != REASON_UNKNOWN_FILE))
        inputs_fail(&set->inputs, input->path, &error);
}

void modules_scan(struct module_set *set)
{
    for (size_t i = 0; i < set->inputs.count; i++) {
        progress_show("scanning files", i, set->inputs.count);
        find_in_file(set, i);
    }
}

void modules_find(struct module_set *set, const struct invocation *call)
{
    for (size_t i = 0; i < call->operand_count; i++)
        inputs_add(&set->inputs, call->operands[i], !option_given(call, OPTION_NO_LIBRARIES));
    modules_scan(set);
}

void modules_drop_ptx(struct module_set *set, bool (*keep)(const struct module_place *))
{
    size_t total = set->count;

    set->count = 0;
    for (size_t i = 0; i < total; i++) {
        struct module_place *place = &set->places[i];

        if (place->entry.kind != IMAGE_PTX || (keep && keep(place)))
            set->places[set->count++] = *place;
        else
            free(place->member);
    }
    set->dropped_ptx_count += total - set->count;
}

bool module_is_loadable_ptx(const struct module_place *place)
{
    return place->gpu_sm && place->place != SCAN_DATA_SECTION;
}

void modules_free(struct module_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        free(set->places[i].member);
    free(set->places);
    json_decref(set->other_archs);
    inputs_free(&set->inputs);
}

int modules_run(const struct invocation *call, bool needs_target,
                int (*body)(const struct invocation *call, struct module_set *set))
{
    struct module_set set;
    struct error error;
    int status = init_set(&set, call, needs_target, &error) ? body(call, &set) : fail(&error);

    modules_free(&set);
    return status;
}

/* Leaves the module's bytes in `content`, perhaps with padding after them. */
static bool read_module(const char *path, const struct module_place *place, struct buffer *content,
                        struct bytes *bytes, struct error *error)
{
    struct fatbin_entry entry = place->entry;
    struct buffer unpacked = {0};
    struct image image;

    if (!file_read_range(path, place->offset, entry.stored.size, content, error))
        return false;
    *bytes = entry.stored = buffer_bytes(content);
    if (!place->in_fatbin && ptx_is_job(*bytes))
        return true;

    bool ok = fatbin_unpack(&entry, &unpacked, &image, error);

    if (unpacked.data) {
        buffer_free(content);
        *content = unpacked;
    }
    if (!ok)
        return false;
    *bytes = image.bytes;
    if (image.kind == IMAGE_CUBIN)
        return true;

    /* The CUDA runtime passes no JIT options, so this is the job that the shim will ask for. */
    const struct ptx_job job = {.gpu_sm = place->gpu_sm, .text = image.bytes};
    struct buffer encoded = {0};

    ok = ptx_job_encode(&job, &encoded, error);
    buffer_free(content);
    *content = encoded;
    *bytes = buffer_bytes(content);
    return ok;
}

struct pool {
    struct module_set *set;
    const char *activity;
    module_handler *handle;
    void *context;
    pthread_mutex_t mutex; /* covers `next`, and the failures of the set's inputs */
    size_t next;
};

static void process_one(struct pool *pool, size_t index)
{
    struct module_set *set = pool->set;
    const struct module_place *place = &set->places[index];
    const struct input *input = &set->inputs.files[place->file_index];
    struct module module = {place, index, .key.profile = set->config->profile,
                            .named = input->named};
    struct buffer content = {0};
    struct error error;
    enum handled handled = HANDLED_FAILED;
    char digest[DIGEST_TEXT_BYTES];

    module.key.ptx_sm = place->entry.kind == IMAGE_PTX ? place->gpu_sm : 0;
    if (place->member)
        snprintf(module.source, sizeof(module.source), "%s(%s)", input->path, place->member);
    else
        snprintf(module.source, sizeof(module.source), "%s", input_label(input));
    if (read_module(input->path, place, &content, &module.bytes, &error) &&
        digest_compute(module.bytes, &module.key.digest, &error)) {
        handled = pool->handle(pool->context, &module, &error);
        digest_to_text(&module.key.digest, digest);
        if (handled == HANDLED_FAILED)
            error_prepend(&error, "module %.12s", digest);
    }
    buffer_free(&content);
    pthread_mutex_lock(&pool->mutex);
    if (handled != HANDLED_OK)
        inputs_fail(&set->inputs, module.source, &error);
    if (handled == HANDLED_FATAL)
        pool->next = set->count;
    pthread_mutex_unlock(&pool->mutex);
}

static void *work_through(void *argument)
{
    struct pool *pool = argument;

    for (;;) {
        pthread_mutex_lock(&pool->mutex);

        size_t index = pool->next++;

        pthread_mutex_unlock(&pool->mutex);
        if (index >= pool->set->count)
            return NULL;
        progress_show(pool->activity, index, pool->set->count);
        process_one(pool, index);
    }
}

void work_in_parallel(unsigned thread_count, void *(*work)(void *), void *argument)
{
    pthread_t threads[THREAD_LIMIT];
    size_t started = 0;

    while (started + 1 < thread_count && started < THREAD_LIMIT &&
           pthread_create(&threads[started], NULL, work, argument) == 0)
        started++;
    work(argument);
    while (started)
        pthread_join(threads[--started], NULL);
}

void modules_process(struct module_set *set, const char *activity, module_handler *handle,
                     void *context)
{
    struct pool pool = {set, activity, handle, context, PTHREAD_MUTEX_INITIALIZER, 0};

    work_in_parallel(set->count < set->thread_count ? (unsigned)set->count : set->thread_count,
                     work_through, &pool);
    progress_clear();
}

int modules_status(const struct module_set *set)
{
    char others[256] = "";
    const char *name;
    json_t *value;
    struct error error;

    if (set->count || set->inputs.status)
        return set->inputs.status;
    json_object_foreach (set->other_archs, name, value) {
        size_t length = strlen(others);

        snprintf(others + length, sizeof(others) - length, " %s", name);
    }
    if (set->dropped_ptx_count)
        error_format(&error, REASON_NO_BINARY, "found only PTX, and no machine code");
    else if (others[0])
        error_format(&error, REASON_NO_BINARY, "found code only for other GPUs:%s", others);
    else
        error_format(&error, REASON_NO_BINARY, "found no GPU code");
    return fail(&error);
}
