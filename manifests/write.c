#include "manifests/json.h"

#include <string.h>

static bool put_field(json_t *object, const struct manifest_field *field, const void *source)
{
    const uint8_t *member = (const uint8_t *)source + field->offset;
    char hex[DIGEST_TEXT_BYTES];
    const char *text;

    if (field->type == FIELD_NESTED)
        return true;
    if (field->type == FIELD_HEX) {
        bytes_to_hex(member, field->size, hex);
        return put(object, field->key, json_string(hex));
    }
    if (field->type == FIELD_TEXT) {
        memcpy(&text, member, sizeof(text));
        return !text || put(object, field->key, json_string(text));
    }

    uint64_t number = manifest_field_number(field, source);

    if (field->optional && number == field->absent)
        return true;
    if (field->type == FIELD_BOOLEAN)
        return put(object, field->key, json_boolean(number));
    if (field->type == FIELD_CHOICE)
        return put(object, field->key, json_string(field->names[number]));
    if (field->type == FIELD_ARCH)
        return put(object, field->key, json_sprintf("sm_%u", (unsigned)number));
    if (field->type == FIELD_SIGNED_NUMBER)
        return put(object, field->key, json_integer((int32_t)number));
    return put(object, field->key, json_integer((json_int_t)number));
}

json_t *manifest_fill(json_t *object, const struct manifest_field *fields, const void *source)
{
    for (; object && fields->key; fields++) {
        if (!put_field(object, fields, source)) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

bool manifest_put_list(json_t *object, const char *key, const struct manifest_field *fields,
                       const void *items, size_t count, size_t item_size)
{
    json_t *list = json_array();
    bool added = put(object, key, list);

    for (size_t i = 0; added && i < count; i++)
        added =
            json_array_append_new(list, manifest_fill(json_object(), fields,
                                                      (const char *)items + i * item_size)) == 0;
    return added;
}

static bool put_sites(json_t *root, const struct manifest *manifest)
{
    json_t *list = json_array();
    bool added = put(root, "sites", list);

    for (size_t i = 0; added && i < manifest->site_count; i++) {
        const struct manifest_site *site = &manifest->sites[i];
        json_t *object =
            manifest_fill(json_pack("{sI}", "id", (json_int_t)i), manifest_site_fields, site);

        added = json_array_append_new(list, object) == 0 &&
                manifest_put_list(object, "targets", manifest_target_fields, site->targets,
                                  site->target_count, sizeof(*site->targets)) &&
                put(object, "rewrite",
                    manifest_fill(json_object(), manifest_rewrite_fields, &site->rewrite));
    }
    return added;
}

struct sink {
    struct buffer *out;
    size_t room;
    bool failed; /* Jansson goes on after a failure to write a key, so it must be remembered */
    struct error *error;
};

static int append_text(const char *text, size_t size, void *context)
{
    struct sink *sink = context;

    if (!sink->failed && size > sink->room) {
        error_format(sink->error, REASON_LIMIT, "the manifest would have more than %d bytes",
                     MANIFEST_MAX_BYTES);
        sink->failed = true;
    }
    sink->failed = sink->failed || !buffer_append(sink->out, text, size, sink->error);
    sink->room -= size;
    return sink->failed ? -1 : 0;
}

bool manifest_to_json(const struct manifest *manifest, bool indented, struct buffer *out,
                      struct error *error)
{
    struct sink sink = {.out = out, .room = MANIFEST_MAX_BYTES, .error = error};
    json_t *root = manifest_fill(
        json_pack("{sssi}", "format", MANIFEST_FORMAT_NAME, "version", MANIFEST_FORMAT_VERSION),
        manifest_head_fields, manifest);
    bool written = put(root, "surface", json_string(manifest_surface(manifest))) &&
                   manifest_put_list(root, "kernels", manifest_kernel_fields, manifest->kernels,
                                     manifest->kernel_count, sizeof(*manifest->kernels)) &&
                   (!manifest->export_count ||
                    manifest_put_list(root, "exports", manifest_export_fields, manifest->exports,
                                      manifest->export_count, sizeof(*manifest->exports))) &&
                   put_sites(root, manifest);

    sink.failed = written && manifest->bounds && !manifest_put_bounds(root, manifest, error);
    written = written && !sink.failed &&
              json_dump_callback(root, append_text, &sink,
                                 indented ? JSON_INDENT(2) : JSON_COMPACT) == 0 &&
              (!indented || append_text("\n", 1, &sink) == 0);

    json_decref(root);
    return !sink.failed && (written || error_no_memory(error));
}
