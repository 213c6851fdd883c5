#include "tests/shim/plant.h"

#include <err.h>

#include "cache/write/writer.h"

int main(int count, char **words)
{
    struct cache_entry entry = {0};
    struct config config;
    struct error error = {REASON_USAGE, "no digest is given"};
    bool ok = count > 1 && digest_from_text(words[1], &entry.record.key.digest) &&
              config_load(NULL, &config, &error);

    if (ok) {
        struct writer writer = writer_make(&config, warnx);

        entry.record.patcher_version = config.min_patcher_version;
        ok = make_entry(count, words, &entry, &error) && writer_create(&writer, &error) &&
             writer_put(&writer, &entry, 1, &error);
        writer_close(&writer);
        cache_entry_free(&entry);
        config_free(&config);
    }
    if (!ok)
        warnx("%s", error.message);
    return !ok;
}
