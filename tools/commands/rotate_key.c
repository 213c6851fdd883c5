#include "cache/store.h"
#include "cache/write/writer.h"
#include "tools/output.h"

static void print_rotation(json_t *result)
{
    say("The key is now %s. Entries sealed with it: %lld", text_at(result, "key_id"),
        count_at(result, "resealed_count"));
    if (count_at(result, "skipped_count"))
        say("Entries that did not authenticate, and stay refused: %lld; see `warpguard verify`",
            count_at(result, "skipped_count"));
}

static int run(const struct invocation *call)
{
    struct writer writer = writer_make(&call->config, complain);
    struct store store;
    struct rotation rotation;
    struct error error;
    char key_id[2 * KEY_ID_BYTES + 1];
    bool ok =
        store_open(&call->config, &store, &error) && writer_rotate_key(&writer, &rotation, &error);

    store_close(&store);
    writer_close(&writer);
    if (!ok)
        return fail(&error);
    bytes_to_hex(rotation.key_id, KEY_ID_BYTES, key_id);
    output_result(call,
                  json_pack("{ss so so}", "key_id", key_id, "resealed_count",
                            json_count(rotation.resealed_count), "skipped_count",
                            json_count(rotation.skipped_count)),
                  print_rotation);
    return rotation.skipped_count ? STATUS_VERDICT : STATUS_OK;
}

const struct command rotate_key_command = {
    .name = "rotate-key",
    .summary = "seal the cache with a new key",
    .description =
        "Makes a new key, seals every authentic entry with it, and discards the old one, so\n"
        "that old copies of the cache stop working. Jobs can run meanwhile, and an interrupted\n"
        "rotation loses nothing. If the old key leaked, run `verify` too: what was forged\n"
        "with it authenticates. Exits with 1 if an entry did not authenticate.\n",
    .examples = "  $ warpguard rotate-key\n",
    .options = ALLOW(JSON),
    .run = run,
};
