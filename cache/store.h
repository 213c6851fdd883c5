/* The cache as a command reads it. One thread at a time may use a store. */
#ifndef WARPGUARD_CACHE_STORE_H
#define WARPGUARD_CACHE_STORE_H

#include "cache/snapshot.h"

struct store {
    const struct config *config;
    struct snapshot listing; /* as it was when opened, so that a walk meets each entry once */
    struct snapshot newest;
};

/* A row, which may have been tampered with. */
struct store_item {
    int64_t id;                 /* any change to an entry but a rotation gives it a new one */
    struct cache_key key;       /* as the row claims it */
    bool authentic;             /* the record is; its parts have not been read */
    bool usable;                /* it is also not revoked */
    struct error fault;         /* why it is not usable */
    struct cache_record record; /* zero unless authentic */
    struct bytes sources;       /* likewise */
    uint64_t disk_bytes;        /* of its parts */
    int64_t used_time; /* its last load as far as the file system notes it, or its adding */
};

typedef bool entry_visitor(void *context, struct store *store, const struct store_item *item,
                           struct error *error);

/* On failure there is nothing to close, though closing does no harm. */
MUST_CHECK bool store_open(const struct config *config, struct store *store, struct error *error);
void store_close(struct store *store);

/* Undoes an interrupted write to a cache of format 1. It never waits, and reports nothing. */
void store_recover(const struct config *config);

/* Like cache_lookup, but with every part, and for revoked entries too. */
MUST_CHECK bool store_get(struct store *store, const struct cache_key *key,
                          struct cache_entry *entry, struct error *error);
/* The same, with no part. */
MUST_CHECK bool store_get_record(struct store *store, const struct cache_key *key,
                                 struct cache_entry *entry, struct error *error);
/* Whether store_get failed for what one row holds, and not for a fault of the whole cache. */
bool store_is_damage(enum reason reason);

/* Whether `prefix` is up to 64 hex digits. */
bool store_is_prefix(const char *prefix);
/* Visits the entries whose digest starts so, oldest row first, until `visit` fails. */
MUST_CHECK bool store_walk(struct store *store, const char *prefix, entry_visitor *visit,
                           void *context, struct error *error);

/* SQLite's own check of the index's structure. */
MUST_CHECK bool store_check_integrity(struct store *store, struct error *error);

/* What the cache's folder takes on disk, whatever is in it. */
MUST_CHECK bool store_disk_bytes(const struct config *config, uint64_t *bytes, struct error *error);

#endif
