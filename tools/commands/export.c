#include <stdlib.h>

#include "cache/bundle.h"
#include "common/crypto.h"
#include "tools/entries.h"

struct export
{
    struct bundle_writer writer;
    struct cache_key *keys;
    size_t count;
};

static bool name_entry(const struct cache_key *key, struct error *error)
{
    char digest[DIGEST_TEXT_BYTES];

    digest_to_text(&key->digest, digest);
    return error_context(error, "module %.12s", digest);
}

/* An unusable entry stops the export: left out, it would stop a job on some other host. */
static bool list_entry(void *context, struct store *store, const struct store_item *item,
                       struct error *error)
{
    struct export *export = context;

    (void)store;
    if (!item->usable) {
        *error = item->fault;
        return name_entry(&item->key, error);
    }

    struct cache_key *key = ARRAY_PUSH(export->keys, export->count, error);

    if (key)
        *key = item->key;
    return key && bundle_list(&export->writer, &item->record, item->sources, error);
}

static bool append_entries(struct export *export, const struct config *config, struct error *error)
{
    struct store store;
    bool ok = store_open(config, &store, error);

    for (size_t i = 0; ok && i < export->count; i++) {
        struct cache_entry entry;

        progress_show("exporting entries", i, export->count);
        ok = (store_get(&store, &export->keys[i], &entry, error) ||
              name_entry(&export->keys[i], error)) &&
             bundle_append(&export->writer, &entry, error);
        cache_entry_free(&entry);
    }
    store_close(&store);
    return ok;
}

static void print_export(json_t *result)
{
    say("Wrote %lld %s to %s, signed by %s", COUNTED(count_at(result, "entry_count"), "module"),
        text_at(result, "file"), text_at(result, "signer"));
}

static int run(const struct invocation *call)
{
    const char *path = option_value(call, OPTION_OUTPUT);
    struct export export = {0};
    struct private_key key;
    struct digest signer;
    struct error error;

    bundle_writer_init(&export.writer);

    bool ok = signer_load_private(option_value(call, OPTION_SIGN), &key, &error) &&
              signer_fingerprint(&key.public_key, &signer, &error) &&
              entries_each_selected(call, list_entry, &export, &error) &&
              (export.count || error_set(&error, REASON_ENTRY_MISSING, "no entry matches")) &&
              bundle_begin(&export.writer, path, &key, &error);

    crypto_wipe(&key, sizeof(key));
    ok = bundle_end(&export.writer, ok && append_entries(&export, &call->config, &error), &error);
    free(export.keys);
    if (!ok)
        return fail(&error);
    output_result(call,
                  json_pack("{so so so}", "file", json_text(path), "entry_count",
                            json_count(export.count), "signer", json_digest(&signer)),
                  print_export);
    return STATUS_OK;
}

const struct command export_command = {
    .name = "export",
    .summary = "write entries to a signed bundle for other hosts",
    .operands = "[DIGEST...]",
    .description =
        "Writes the chosen entries, or all of them, to one file signed with Ed25519. The\n"
        "bundle holds the modules' code, and never the cache's key.\n",
    .examples = "  $ warpguard export --sign signer -o app.wgb\n"
                "  $ warpguard export --sign signer --source 'libcublas*' -o cublas.wgb\n",
    .options =
        ALLOW(PROFILE) | ALLOW(BOUNDS) | ALLOW(SOURCE) | ALLOW(SIGN) | ALLOW(OUTPUT) | ALLOW(JSON),
    .required = ALLOW(SIGN) | ALLOW(OUTPUT),
    .max_operands = ANY_NUMBER,
    .run = run,
};
