#include "common/json_read.h"
#include "manifests/json.h"
#include "manifests/tidy.h"

#include <string.h>
#include <strings.h>

static void store_number(const struct manifest_field *field, void *object, uint64_t number)
{
    void *member = (char *)object + field->offset;

    if (field->type == FIELD_BOOLEAN)
        *(bool *)member = number != 0;
    else if (field->type == FIELD_WIDE_NUMBER)
        *(uint64_t *)member = number;
    else
        memcpy(member, &(uint32_t){(uint32_t)number}, sizeof(uint32_t));
}

static bool parse_arch(const char *text, unsigned *sm)
{
    static const char prefix[] = "sm_";

    if (strncasecmp(text, prefix, strlen(prefix)) != 0)
        return false;
    text += strlen(prefix);

    size_t digits = strspn(text, "0123456789");

    *sm = (unsigned)strtoul(text, NULL, 10);
    return digits >= 1 && digits <= 3 && text[digits] == '\0';
}

static bool read_text(const struct manifest_field *field, const char *text, void *object,
                      struct error *error)
{
    uint8_t *member = (uint8_t *)object + field->offset;
    unsigned number;

    if (field->type == FIELD_TEXT) {
        char *copy = strdup(text);

        memcpy(member, &copy, sizeof(copy));
        return copy || error_no_memory(error);
    }
    if (field->type == FIELD_HEX)
        return bytes_from_hex(text, member, field->size) ||
               invalid(error, "expected %u hex digits", 2 * field->size);
    if (field->type == FIELD_ARCH ? !parse_arch(text, &number)
                                  : !name_lookup(field->names, field->size, text, &number))
        return invalid(error, "unknown value \"%.40s\"", text);
    store_number(field, object, number);
    return true;
}

static bool read_number(const struct manifest_field *field, const json_t *value, long long least,
                        long long most, void *object, struct error *error)
{
    json_int_t number = json_integer_value(value);

    store_number(field, object, (uint64_t)number);
    return (json_is_integer(value) && number >= least && number <= most) ||
           invalid(error, "expected a whole number from %lld to %lld", least, most);
}

static bool read_field(const struct manifest_field *field, const json_t *value, void *object,
                       struct error *error)
{
    if (!value || json_is_null(value)) {
        if (field->optional && field->type != FIELD_TEXT)
            store_number(field, object, field->absent);
        return field->optional || invalid(error, "missing");
    }
    if (field->type == FIELD_BOOLEAN) {
        store_number(field, object, json_is_true(value));
        return json_is_boolean(value) || invalid(error, "expected true or false");
    }
    if (field->type == FIELD_NUMBER)
        return read_number(field, value, 0, INT32_MAX, object, error);
    if (field->type == FIELD_WIDE_NUMBER)
        return read_number(field, value, 0, INT64_MAX, object, error);
    if (field->type == FIELD_SIGNED_NUMBER)
        return read_number(field, value, INT32_MIN, INT32_MAX, object, error);
    if (!json_is_string(value))
        return invalid(error, "expected a string");
    return read_text(field, json_string_value(value), object, error);
}

bool manifest_read_object(const struct manifest_field *fields, json_t *json, void *object,
                          struct error *error)
{
    if (!json_is_object(json))
        return invalid(error, "expected an object");
    for (void *item = json_object_iter(json); item; item = json_object_iter_next(json, item)) {
        const struct manifest_field *field = fields;

        while (field->key && strcmp(field->key, json_object_iter_key(item)) != 0)
            field++;
        if (!field->key)
            return invalid(error, "unknown field \"%.40s\"", json_object_iter_key(item));
    }
    for (; fields->key; fields++) {
        if (fields->type != FIELD_NESTED &&
            !read_field(fields, json_object_get(json, fields->key), object, error))
            return error_context(error, "%s", fields->key);
    }
    return true;
}

bool manifest_read_list(const struct manifest_field *fields, json_t *parent, const char *key,
                        void *items, size_t *count, size_t item_size, struct error *error)
{
    json_t *list = json_object_get(parent, key);

    if (!json_is_array(list))
        return invalid(error, "%s: expected a list", key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        void *item = array_grow(items, count, item_size, error);

        if (!item || !manifest_read_object(fields, json_array_get(list, i), item, error))
            return error_context(error, "%s[%zu]", key, i);
    }
    return true;
}

static bool read_site_parts(json_t *json, size_t id, struct manifest_site *site,
                            struct error *error)
{
    json_t *stated_id = json_object_get(json, "id");

    if (!json_is_integer(stated_id) || json_integer_value(stated_id) != (json_int_t)id)
        return invalid(error, "id: expected %zu; sites may not be added, removed or moved", id);
    if (!manifest_read_object(manifest_rewrite_fields, json_object_get(json, "rewrite"),
                              &site->rewrite, error))
        return error_context(error, "rewrite");
    return manifest_read_list(manifest_target_fields, json, "targets", &site->targets,
                              &site->target_count, sizeof(*site->targets), error);
}

static bool check_version(json_t *root, struct error *error)
{
    const char *format = json_string_value(json_object_get(root, "format"));
    json_int_t version = json_integer_value(json_object_get(root, "version"));

    if (!format || strcmp(format, MANIFEST_FORMAT_NAME) != 0)
        return invalid(error, "format: expected \"%s\"", MANIFEST_FORMAT_NAME);
    if (version > MANIFEST_FORMAT_VERSION)
        return error_set(error, REASON_NEWER_FORMAT,
                         "the manifest has version %lld, and this release reads up to %d; upgrade "
                         "WarpGuard",
                         (long long)version, MANIFEST_FORMAT_VERSION);
    return version > 0 || invalid(error, "version: expected %d", MANIFEST_FORMAT_VERSION);
}

static bool read_manifest(json_t *root, struct manifest *manifest, struct error *error)
{
    if (!check_version(root, error) ||
        !manifest_read_object(manifest_head_fields, root, manifest, error) ||
        !manifest_read_list(manifest_kernel_fields, root, "kernels", &manifest->kernels,
                            &manifest->kernel_count, sizeof(*manifest->kernels), error) ||
        (json_object_get(root, "exports") &&
         !manifest_read_list(manifest_export_fields, root, "exports", &manifest->exports,
                             &manifest->export_count, sizeof(*manifest->exports), error)) ||
        !manifest_read_list(manifest_site_fields, root, "sites", &manifest->sites,
                            &manifest->site_count, sizeof(*manifest->sites), error) ||
        !manifest_read_bounds(root, manifest, error))
        return false;
    for (size_t i = 0; i < manifest->site_count; i++) {
        if (!read_site_parts(json_array_get(json_object_get(root, "sites"), i), i,
                             &manifest->sites[i], error))
            return error_context(error, "sites[%zu]", i);
    }

    const char *surface = json_string_value(json_object_get(root, "surface"));

    if (!surface || strcasecmp(surface, manifest_surface(manifest)) != 0)
        return invalid(error, "surface: the sites make it \"%s\"", manifest_surface(manifest));
    return true;
}

static json_t *parse(struct bytes text, struct error *error)
{
    struct buffer json = {0};
    json_t *root = NULL;
    int line = 0;

    if (text.size > MANIFEST_MAX_BYTES)
        error_format(error, REASON_LIMIT, "a manifest may have %d bytes", MANIFEST_MAX_BYTES);
    else if (manifest_tidy(text, &json, error))
        root = json_read(buffer_bytes(&json), JSON_REJECT_DUPLICATES, REASON_BAD_MANIFEST, &line,
                         error);
    if (!root && line > 0 && error->reason == REASON_BAD_MANIFEST)
        error_prepend(error, "line %d", line);
    buffer_free(&json);
    return root;
}

bool manifest_from_json(struct bytes json, struct manifest *manifest, struct error *error)
{
    json_t *root = parse(json, error);

    *manifest = (struct manifest){0};

    bool read = root && read_manifest(root, manifest, error);

    json_decref(root);
    if (!read)
        manifest_free(manifest);
    return read;
}
