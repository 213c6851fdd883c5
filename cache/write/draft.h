/*
 * The next index, while it is being made. The caller holds the writers' lock throughout. Readers
 * see nothing of it until one rename publishes it, after all that it names is on the disk.
 */
#ifndef WARPGUARD_CACHE_WRITE_DRAFT_H
#define WARPGUARD_CACHE_WRITE_DRAFT_H

#include "cache/snapshot.h"
#include "cache/write/rights.h"
#include "cache/write/writer.h"

struct draft {
    struct writer *writer;
    struct snapshot base; /* the published index, and the keys; new rows get the first */
    struct database database;
    sqlite3_stmt *insert;
    struct rights rights;
    char *path;
    int descriptor;
    int parts_folder;
    size_t new_file_count;
    bool leaves_litter; /* it drops a row's file */
    bool disk_is_full;  /* why it failed */
};

/* Starts as a copy of the published index. Follow it with draft_end, after a failure too. */
MUST_CHECK bool draft_begin(struct writer *writer, struct draft *draft, struct error *error);
/* Publishes it if `ok`, and removes the files that the published index then does not name. */
MUST_CHECK bool draft_end(struct draft *draft, bool ok, struct error *error);

/* Writes a new file of parts, and gives its name. */
MUST_CHECK bool draft_write_parts(struct draft *draft, const struct cache_entry *entry,
                                  uint64_t *file, struct error *error);
/* Seals a record and puts it in place of any with its key. `id` is NULL for a new id. */
MUST_CHECK bool draft_write_row(struct draft *draft, const int64_t *id,
                                const struct cache_record *record, struct bytes sources,
                                uint64_t file, struct error *error);
/* Runs a statement whose parameters were `bound`, and leaves it ready for the next ones. */
MUST_CHECK bool draft_run(struct draft *draft, sqlite3_stmt *statement, bool bound,
                          struct error *error);

/* migrate.c: fills an empty draft from a base of format 1. */
MUST_CHECK bool draft_migrate(struct draft *draft, struct error *error);
/* Once that draft is published, and while `old` is still locked. */
void migrate_drop_journal(const struct database *old);

/* sweep.c: removes the files of parts that the published index does not name. */
MUST_CHECK bool sweep_parts(const struct config *config, struct error *error);

#endif
