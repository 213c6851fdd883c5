/* Whole-file reads, and writes that leave either the old file or the new one. */
#ifndef WARPGUARD_COMMON_FILE_H
#define WARPGUARD_COMMON_FILE_H

#include <sys/stat.h>

#include "common/bytes.h"

/* Sets REASON_IO with "cannot <action> <path>: <errno's text>". Keeps errno and is always false. */
#define file_error(error, action, path) (file_format_error(error, action, path), false)
void file_format_error(struct error *error, const char *action, const char *path);

/* Opens a regular file for reading, without waiting on a FIFO. On failure errno says why. */
MUST_CHECK bool file_open(const char *path, int *descriptor, struct stat *status,
                          struct error *error);

/*
 * Fills the empty `content`, and puts a NUL after its last byte. A file of more than `limit_bytes`
 * fails with REASON_LIMIT. On failure there is nothing to free.
 */
MUST_CHECK bool file_read(const char *path, size_t limit_bytes, struct buffer *content,
                          struct error *error);

/* Fills the empty `content` with exactly this range. The caller frees it, after a failure too. */
MUST_CHECK bool file_read_range(const char *path, uint64_t offset, size_t size,
                                struct buffer *content, struct error *error);

/* A private, read-only mapping. Another process can still change the bytes under it. */
MUST_CHECK bool file_map(const char *path, struct bytes *content, struct error *error);
void file_unmap(struct bytes *content);

/*
 * write(), but a pipe with no reader or a file at its size limit is only an error. Their signals
 * would kill the program that the shim is in.
 */
ssize_t file_write_calmly(int descriptor, const void *data, size_t size);

/* A file that takes its name only once it is complete and on disk. */
struct file_draft {
    int descriptor;
    char *path;
    char *temporary_path;
};

/* The umask applies to `mode`. Follow success with file_draft_commit or file_draft_discard. */
MUST_CHECK bool file_draft_begin(struct file_draft *draft, const char *path, mode_t mode,
                                 struct error *error);
MUST_CHECK bool file_draft_append(struct file_draft *draft, struct bytes content,
                                  struct error *error);
/* Ends the draft either way. Without `replace`, an existing file stays and errno is EEXIST. */
MUST_CHECK bool file_draft_commit(struct file_draft *draft, bool replace, struct error *error);
void file_draft_discard(struct file_draft *draft);

/* All three steps of a draft, replacing any file at `path`. */
MUST_CHECK bool file_write(const char *path, struct bytes content, mode_t mode,
                           struct error *error);

/* Like mkdir -p. Only the last folder gets `mode`. */
MUST_CHECK bool file_make_folder(const char *path, mode_t mode, struct error *error);

/* Windows programs put this mark before UTF-8 text. */
struct bytes text_skip_byte_order_mark(struct bytes text);

/* These return a string to free, or NULL with `error` set. */
MUST_CHECK char *text_format(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
MUST_CHECK char *path_folder(const char *path, struct error *error);
/* Resolves a relative `path` against the current folder. It need not exist. */
MUST_CHECK char *path_absolute(const char *path, struct error *error);

#endif
