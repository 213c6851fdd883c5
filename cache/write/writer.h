/*
 * Changing the cache. Each call takes the writers' lock, and publishes all of its changes at once
 * or none, so a kill loses nothing that an earlier call stored. The first change to a cache of
 * format 1 converts it. A process has one writer at a time, which one thread at a time may use.
 */
#ifndef WARPGUARD_CACHE_WRITE_WRITER_H
#define WARPGUARD_CACHE_WRITE_WRITER_H

#include "cache/cache.h"
#include "cache/keyring.h"

/* A notice of a wait starts so, and the shim passes it on from its helper. */
#define WRITER_WAITING "waiting for "

/* Tells the user why a call takes long, or what it had to leave undone. */
typedef void writer_notifier(const char *format, ...) __attribute__((format(printf, 1, 2)));

struct writer {
    const struct config *config;
    writer_notifier *notify;
    int lock_file;
    uint64_t index_bytes; /* that the last change had to copy */
};

static inline struct writer writer_make(const struct config *config, writer_notifier *notify)
{
    return (struct writer){.config = config, .notify = notify, .lock_file = -1};
}

/* Gives up any claim. */
void writer_close(struct writer *writer);

/* False if rights or a read-only mount forbid any change. */
bool writer_has_access(const struct writer *writer, struct error *error);

/* Makes the folder, the key and an empty index, unless there is a cache. */
MUST_CHECK bool writer_create(struct writer *writer, struct error *error);

/*
 * Waits until no other running process has claimed `work`, and then holds the claim. It only spares
 * them doing the same work at once, so where it cannot be had, it is done without.
 */
void writer_claim(struct writer *writer, const struct digest *work);

/* Each entry replaces the one with its key, and inherits that one's sources. */
MUST_CHECK bool writer_put(struct writer *writer, const struct cache_entry *entries, size_t count,
                           struct error *error);

struct source_note {
    struct cache_key key;
    struct buffer sources;
    bool was_found; /* its maker counts on the entry being there */
};

/* Gives entries further sources. It fails if one of the entries is missing. */
MUST_CHECK bool writer_note(struct writer *writer, const struct source_note *notes, size_t count,
                            struct error *error);

/* A row that has gone since its id was read is passed over, as the decision is out of date. */
struct reduction {
    int64_t id;
    struct buffer sources; /* those that stay; with none, the entry is removed */
};

/* Also frees all disk that no entry uses. It removes entries on a full disk too. */
MUST_CHECK bool writer_reduce(struct writer *writer, const struct reduction *reductions,
                              size_t count, struct error *error);

struct rotation {
    size_t resealed_count;
    size_t skipped_count; /* entries that did not authenticate, and still do not */
    uint8_t key_id[KEY_ID_BYTES];
};

/* Seals every entry with a new key and destroys the old one. */
MUST_CHECK bool writer_rotate_key(struct writer *writer, struct rotation *rotation,
                                  struct error *error);

#endif
