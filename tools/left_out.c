#include "tools/left_out.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"

#define NOTES_FOLDER "left-out"
#define NOTE_SUFFIX ".json"

enum {
    NOTE_MAX_BYTES = 1 << 20,
};

static const char *const kind_names[] = {
    [IMAGE_CUBIN] = "cubin",   [IMAGE_PTX] = "PTX",       [IMAGE_TILE_IR] = "Tile IR",
    [IMAGE_LTO_IR] = "LTO IR", [IMAGE_OTHER] = "unknown",
};

static json_t *json_gpu(uint32_t sm)
{
    return sm ? json_sprintf("sm_%u", sm) : json_string("all");
}

static json_t *make_row(struct omission omission, const struct error *cause)
{
    return json_pack("{so so ss si sb ss so}", "source", json_text(input_label(omission.file)),
                     "arch", json_gpu(omission.gpu_sm), "kind", kind_names[omission.kind], "count",
                     1, "fragments", omission.is_fragment, "reason", reason_code(cause->reason),
                     "message", json_text(cause->message));
}

/* A row keeps the message of its first module. */
static void merge_row(json_t *rows, json_t *row)
{
    json_t *key =
        json_sprintf("%s %s %s %s %d", text_at(row, "source"), text_at(row, "arch"),
                     text_at(row, "kind"), text_at(row, "reason"), flag_at(row, "fragments"));
    json_t *earlier = json_object_get(rows, json_string_value(key));

    if (earlier)
        count_add(earlier, "count", 1);
    else
        json_object_set_new(rows, json_string_value(key), json_copy(row));
    json_decref(key);
}

void left_out_add(struct left_out *left_out, struct omission omission, const struct error *cause)
{
    json_t *row = make_row(omission, cause);

    if (!left_out->rows)
        left_out->rows = json_object();
    merge_row(left_out->rows, row);
    json_decref(row);
}

void left_out_note_lineup(struct left_out *left_out, struct omission module,
                          const struct digest *digest, const struct lineup *lineup)
{
    char text[DIGEST_TEXT_BYTES];
    char key[DIGEST_TEXT_BYTES + 16];
    struct error cause;

    if (!left_out->lineups)
        left_out->lineups = json_object();
    digest_to_text(&lineup->names, text);
    (void)snprintf(key, sizeof(key), "%u %s", module.gpu_sm, text);
    digest_to_text(digest, text);
    error_format(&cause, REASON_UNKNOWN_FUNCTION,
                 "they have the kernel names of other modules, so under the CUDA 11 runtime they "
                 "launch only unmodified; see `warpguard config admit`");
    json_object_set_new(object_at(left_out->lineups, key), text, make_row(module, &cause));
}

static bool all_are_admitted(json_t *modules, const struct config *config)
{
    struct digest digest;
    const char *text;
    json_t *row;

    json_object_foreach (modules, text, row) {
        if (!digest_from_text(text, &digest) || !config_admits_unmodified(config, &digest))
            return false;
    }
    return true;
}

json_t *left_out_list(const struct left_out *left_out, const struct config *config)
{
    json_t *rows = left_out->rows ? json_deep_copy(left_out->rows) : json_object();
    const char *key;
    json_t *modules;
    json_t *row;

    json_object_foreach (left_out->lineups, key, modules) {
        const char *digest;

        if (json_object_size(modules) == 1 || all_are_admitted(modules, config))
            continue;
        json_object_foreach (modules, digest, row)
            merge_row(rows, row);
    }

    json_t *list = json_values(rows);

    json_decref(rows);
    return list;
}

void left_out_free(struct left_out *left_out)
{
    json_decref(left_out->rows);
    json_decref(left_out->lineups);
}

void left_out_complain(json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *row = json_array_get(list, i);
        long long count = count_at(row, "count");

        complain("%s: left out %lld %s %s%s (%s) [%s]: %s", text_at(row, "source"), count,
                 text_at(row, "kind"), flag_at(row, "fragments") ? "fragment" : "module",
                 count == 1 ? "" : "s", text_at(row, "arch"), text_at(row, "reason"),
                 text_at(row, "message"));
    }
}

bool left_out_matters(json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!flag_at(json_array_get(list, i), "fragments"))
            return true;
    return false;
}

static bool replace_note(const char *folder, const char *source, const char *arch, json_t *rows,
                         struct error *error)
{
    char name[DIGEST_TEXT_BYTES];
    char path[PATH_MAX + 2 * DIGEST_TEXT_BYTES];
    struct digest digest;

    if (!digest_compute((struct bytes){(const uint8_t *)source, strlen(source)}, &digest, error))
        return false;
    digest_to_text(&digest, name);
    (void)snprintf(path, sizeof(path), "%s/%s.%s" NOTE_SUFFIX, folder, name, arch);
    if (json_array_size(rows) == 0)
        return access(path, F_OK) != 0 || unlink(path) == 0 || file_error(error, "remove", path);

    char *text = json_dumps(rows, JSON_COMPACT);
    bool ok = file_make_folder(folder, 0777, error) &&
              file_write(path, (struct bytes){(uint8_t *)text, strlen(text)}, 0666, error);

    free(text);
    return ok;
}

static bool save_note(const char *folder, const struct input *file, uint32_t gpu_sm, json_t *list,
                      struct error *error)
{
    json_t *source = json_text(file->path);
    json_t *arch = json_gpu(gpu_sm);
    json_t *rows = json_array();

    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *row = json_array_get(list, i);

        if (json_equal(json_object_get(row, "source"), source) &&
            json_equal(json_object_get(row, "arch"), arch))
            json_array_append(rows, row);
    }

    bool ok = replace_note(folder, file->path, json_string_value(arch), rows, error);

    json_decref(rows);
    json_decref(arch);
    json_decref(source);
    return ok;
}

void left_out_save(const struct config *config, const struct inputs *inputs,
                   const uint32_t *gpu_sms, size_t gpu_count, json_t *list)
{
    char folder[PATH_MAX];
    struct error error;
    bool ok = true;

    if (!config->cache || access(config->cache, F_OK) != 0)
        return;
    (void)snprintf(folder, sizeof(folder), "%s/" NOTES_FOLDER, config->cache);
    if (json_array_size(list) == 0 && access(folder, F_OK) != 0)
        return;
    for (size_t i = 0; ok && i < inputs->count; i++) {
        /* What was left out for every GPU is now known for these. */
        ok = save_note(folder, &inputs->files[i], 0, list, &error);
        for (size_t gpu = 0; ok && gpu < gpu_count; gpu++)
            ok = save_note(folder, &inputs->files[i], gpu_sms[gpu], list, &error);
    }
    if (!ok)
        complain("`report` will not know what was left out: %s", error.message);
}

static void load_note(const char *folder, const char *name, json_t *list)
{
    char path[PATH_MAX + NAME_MAX + 1];
    struct buffer text = {0};
    struct error error;

    (void)snprintf(path, sizeof(path), "%s/%s", folder, name);

    json_t *rows = file_read(path, NOTE_MAX_BYTES, &text, &error)
                       ? json_loadb((const char *)text.data, text.size, 0, NULL)
                       : NULL;

    if (!json_is_array(rows))
        complain("%s is not a readable note of what was left out", path);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);

        if (access(text_at(row, "source"), F_OK) == 0 || errno != ENOENT)
            json_array_append(list, row);
    }
    json_decref(rows);
    buffer_free(&text);
}

static int is_note(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');

    return suffix && strcmp(suffix, NOTE_SUFFIX) == 0;
}

json_t *left_out_load(const struct config *config)
{
    char folder[PATH_MAX];
    struct dirent **notes = NULL;
    json_t *list = json_array();

    if (!config->cache)
        return list;
    (void)snprintf(folder, sizeof(folder), "%s/" NOTES_FOLDER, config->cache);
    for (int i = 0, count = scandir(folder, &notes, is_note, alphasort); i < count; i++) {
        load_note(folder, notes[i]->d_name, list);
        free(notes[i]);
    }
    free((void *)notes);
    return list;
}
