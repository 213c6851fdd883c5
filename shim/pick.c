#include "shim/pick.h"

#include <string.h>

#include "image/fatbin.h"
#include "image/ptx.h"
#include "shim/process.h"

#define WRAPPER_MAGIC "\xb1\x43\x62\x46"

enum {
    WRAPPER_PLAIN = 1,
    WRAPPER_LINKED = 2,
};

/* What the runtime passes in place of a fatbin; see the toolkit's fatbinary_section.h. */
struct wrapper {
    uint32_t magic;
    uint32_t version;
    const void *fatbin;
    const void *const *prelinked; /* in version 2 */
};

static struct bytes unbounded(const void *memory)
{
    return (struct bytes){memory, IMAGE_MAX_BYTES};
}

bool offer_from_memory(const void *memory, struct offer *offer, struct error *error)
{
    if (strncmp(memory, WRAPPER_MAGIC, strlen(WRAPPER_MAGIC)) == 0) {
        struct wrapper wrapper;

        memcpy(&wrapper, memory, sizeof(wrapper));
        if (!wrapper.fatbin ||
            (wrapper.version != WRAPPER_PLAIN && wrapper.version != WRAPPER_LINKED))
            return error_set(error, REASON_BAD_IMAGE,
                             "the fatbin wrapper is empty or of the unknown version %u",
                             wrapper.version);
        if (wrapper.version == WRAPPER_LINKED)
            offer->prelinked = wrapper.prelinked;
        memory = wrapper.fatbin;
    }
    return image_identify(unbounded(memory), &offer->image, error);
}

bool offer_from_file(struct bytes content, struct offer *offer, struct error *error)
{
    return image_identify(content, &offer->image, error);
}

/* The driver would link these objects itself, and run code that nobody could patch. */
static bool driver_would_link(const struct offer *offer, unsigned gpu_sm)
{
    struct fatbin_entry entry;
    struct error ignored;

    for (const void *const *fatbin = offer->prelinked; fatbin && *fatbin; fatbin++)
        if (fatbin_select(unbounded(*fatbin), gpu_sm, process.force_ptx, &entry, &ignored))
            return true;
    return false;
}

static bool find_code(const struct offer *offer, unsigned gpu_sm, struct buffer *scratch,
                      struct image *code, struct error *error)
{
    struct fatbin_entry entry;

    if (offer->image.kind != IMAGE_FATBIN) {
        *code = offer->image;
        return image_runs_on(code->kind, code->target, gpu_sm) ||
               error_set(error, REASON_NO_BINARY, "the code is not for sm_%u", gpu_sm);
    }
    if (fatbin_select(offer->image.bytes, gpu_sm, process.force_ptx, &entry, error))
        return fatbin_unpack(&entry, scratch, code, error);
    if (error->reason == REASON_NO_BINARY && driver_would_link(offer, gpu_sm))
        return error_set(error, REASON_UNSUPPORTED_IMAGE,
                         "the program has only unlinked device code for sm_%u", gpu_sm);
    return false;
}

static bool copy_ptx(struct bytes text, const struct jit_options *jit, unsigned gpu_sm,
                     struct pick *pick, struct error *error)
{
    struct ptx_job job = {.gpu_sm = gpu_sm, .text = text};

    for (unsigned i = 0; i < jit->count; i++) {
        uint32_t option = jit->names[i];

        if (option >= PTX_OPTION_COUNT)
            return error_set(error, REASON_UNKNOWN_VARIANT, "JIT option %u is unknown", option);
        if (ptx_option_shapes_code(option)) {
            job.options.is_set[option] = true;
            job.options.values[option] = (uint32_t)(uintptr_t)jit->values[i];
            pick->has_options = true;
        }
    }
    if (!ptx_job_encode(&job, &pick->module, error))
        return false;
    pick->code_offset = pick->module.size - text.size;
    pick->target.sm = gpu_sm;
    return true;
}

static bool copy_cubin(struct bytes cubin, struct buffer *scratch, struct pick *pick,
                       struct error *error)
{
    if (cubin.data != scratch->data)
        return buffer_reserve(&pick->module, cubin.size + 1, error) &&
               buffer_append(&pick->module, cubin.data, cubin.size, error);
    pick->module = *scratch;
    pick->module.size = cubin.size;
    *scratch = (struct buffer){0};
    return true;
}

bool pick_code(const struct offer *offer, unsigned gpu_sm, struct pick *pick, struct error *error)
{
    struct buffer scratch = {0};
    struct image code;
    bool ok = find_code(offer, gpu_sm, &scratch, &code, error);

    if (ok) {
        pick->kind = code.kind;
        pick->target = code.target;
        ok = code.kind == IMAGE_PTX ? copy_ptx(code.bytes, &offer->jit, gpu_sm, pick, error)
                                    : copy_cubin(code.bytes, &scratch, pick, error);
    }
    buffer_free(&scratch);
    if (!ok || !buffer_reserve(&pick->module, pick->module.size + 1, error))
        return false;
    pick->module.data[pick->module.size] = '\0';
    return digest_compute(buffer_bytes(&pick->module), &pick->digest, error);
}
