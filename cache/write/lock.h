/*
 * The file by which writers take turns. No reader opens it. Its locks end with their process, and
 * its size is 1 while files may exist that the index does not name.
 */
#ifndef WARPGUARD_CACHE_WRITE_LOCK_H
#define WARPGUARD_CACHE_WRITE_LOCK_H

#include "cache/write/writer.h"

#define LOCK_FILE "lock"

/* Says whom it waits for, and fails with REASON_CACHE_BUSY after ten minutes. */
MUST_CHECK bool lock_take(struct writer *writer, struct error *error);
void lock_release(struct writer *writer);

bool lock_marks_litter(const struct writer *writer);
MUST_CHECK bool lock_mark_litter(const struct writer *writer, bool has_litter, struct error *error);

#endif
