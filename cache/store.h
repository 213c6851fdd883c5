/*
 * The cache as the command sees it. Each call is one transaction, so a kill loses nothing that an
 * earlier call stored, and no lock is held between calls. One thread at a time may use a store.
 */
#ifndef WARPGUARD_CACHE_STORE_H
#define WARPGUARD_CACHE_STORE_H

#include "cache/cache.h"
#include "cache/database.h"
#include "cache/keyring.h"

struct store {
    const struct config *config;
    struct database database;
};

/* A row, which may have been tampered with. */
struct store_item {
    int64_t id;
    struct cache_key key;       /* as the row claims it */
    bool authentic;             /* the record is; its parts have not been read */
    bool usable;                /* it is also not revoked */
    struct error fault;         /* why it is not usable */
    struct cache_record record; /* zero unless authentic */
};

/* Visits the rows whose digest lies between `lowest` and `highest`, in the order of adding. */
struct store_cursor {
    bool filtered;
    struct digest lowest;
    struct digest highest;
    int64_t last_id;
};

/*
 * With `create`, makes the folder, the database and the key if this is a new cache. Undoes an
 * interrupted write if the caller may write. On failure there is nothing to close.
 */
MUST_CHECK bool store_open(const struct config *config, bool create, struct store *store,
                           struct error *error);
void store_close(struct store *store);

/* Undoes an interrupted write if the caller may write. It never waits, and reports nothing. */
void store_recover(const struct config *config);

/* Stores all or none, replacing entries with the same key. Call entry_describe_parts first. */
MUST_CHECK bool store_put(struct store *store, const struct cache_entry *entries, size_t count,
                          struct error *error);
/* Like cache_lookup, but with every part, and for revoked entries too. */
MUST_CHECK bool store_get(struct store *store, const struct cache_key *key,
                          struct cache_entry *entry, struct error *error);
/* Whether store_get failed for what one row holds, and not for a fault of the whole cache. */
bool store_is_damage(enum reason reason);
MUST_CHECK bool store_remove(struct store *store, const int64_t *ids, size_t count,
                             struct error *error);

/* False unless `prefix` is up to 64 hex digits. The empty prefix selects every row. */
MUST_CHECK bool store_cursor_init(struct store_cursor *cursor, const char *prefix);
MUST_CHECK bool store_next(struct store *store, struct store_cursor *cursor,
                           struct store_item *item, bool *found, struct error *error);

/* SQLite's own check of the file's structure. */
MUST_CHECK bool store_check_integrity(struct store *store, struct error *error);

struct rotation {
    size_t resealed_count;
    size_t skipped_count; /* entries that did not authenticate, and still do not */
    uint8_t key_id[KEY_ID_BYTES];
};

/* Seals every entry with a new key and destroys the old one. Readers can go on meanwhile. */
MUST_CHECK bool store_rotate_key(struct store *store, struct rotation *rotation,
                                 struct error *error);

#endif
