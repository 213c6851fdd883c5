#include "cache/write/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cache/database.h"
#include "common/file.h"

enum {
    POLL_MS = 5,
    LOOK_MS = 500, /* how often a claim's holder is looked at */
    WRITER_NOTICE_MS = 2 * 1000,
    CLAIM_NOTICE_MS = 8 * 1000, /* patching takes a while when all is well */
    WAIT_LIMIT_MS = 600 * 1000,

    /* The writers lock the first byte. Each piece of work has a few of the later ones. */
    WRITERS_BYTE = 0,
    BYTES_PER_CLAIM = 16,
    CLAIM_HASH_BITS = 48,
};

enum attempt {
    ATTEMPT_TAKEN,
    ATTEMPT_HELD,
    ATTEMPT_FAILED,
};

bool writer_has_access(const struct writer *writer, struct error *error)
{
    const char *folder = writer->config->cache;
    char *index = text_format(error, "%s/" DATABASE_FILE, folder);
    /* A rename would replace a write-protected index too, but its owner meant to forbid that. */
    bool ok =
        index && (euidaccess(folder, W_OK) == 0 || file_error(error, "write to", folder)) &&
        (euidaccess(index, W_OK) == 0 || errno == ENOENT || file_error(error, "write", index));

    free(index);
    return ok;
}

/* It stays open, since closing any descriptor of a file drops the process's locks on it. */
static bool open_lock_file(struct writer *writer, struct error *error)
{
    if (writer->lock_file >= 0)
        return true;
    if (!writer_has_access(writer, error))
        return false;

    char *path = text_format(error, "%s/" LOCK_FILE, writer->config->cache);

    if (!path)
        return false;
    writer->lock_file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0644);

    bool ok = writer->lock_file >= 0 || file_error(error, "open", path);

    free(path);
    return ok;
}

void writer_close(struct writer *writer)
{
    if (writer->lock_file >= 0)
        close(writer->lock_file);
    writer->lock_file = -1;
}

static struct flock one_byte(short type, off_t byte)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

/* `holder` is 0 for one that has just left, or that is in another PID namespace. */
static enum attempt try_or_pause(const struct writer *writer, off_t byte, pid_t *holder)
{
    struct flock lock = one_byte(F_WRLCK, byte);

    if (fcntl(writer->lock_file, F_SETLK, &lock) == 0)
        return ATTEMPT_TAKEN;
    if ((errno != EAGAIN && errno != EACCES) || fcntl(writer->lock_file, F_GETLK, &lock) != 0)
        return ATTEMPT_FAILED;
    *holder = lock.l_type == F_UNLCK ? 0 : lock.l_pid;
    nanosleep(&(struct timespec){.tv_nsec = POLL_MS * 1000000L}, NULL);
    return ATTEMPT_HELD;
}

static bool is_stopped(pid_t process)
{
    char path[32];
    char status[128] = "";

    snprintf(path, sizeof(path), "/proc/%d/stat", (int)process);

    FILE *file = fopen(path, "re");
    const char *name_end =
        file && fgets(status, sizeof(status), file) ? strrchr(status, ')') : NULL;

    if (file)
        fclose(file);
    return name_end && strncmp(name_end, ") T", 3) == 0;
}

static void announce(const struct writer *writer, pid_t holder, const char *activity)
{
    if (holder > 0)
        writer->notify(WRITER_WAITING "process %d, which is %s %s%s", (int)holder, activity,
                       writer->config->cache, is_stopped(holder) ? " and has been stopped" : "");
    else
        writer->notify(WRITER_WAITING "another process, which is %s %s", activity,
                       writer->config->cache);
}

bool lock_take(struct writer *writer, struct error *error)
{
    pid_t holder = 0;

    if (!open_lock_file(writer, error))
        return false;
    for (int waited_ms = 0; waited_ms < WAIT_LIMIT_MS; waited_ms += POLL_MS) {
        enum attempt attempt = try_or_pause(writer, WRITERS_BYTE, &holder);

        if (attempt != ATTEMPT_HELD)
            return attempt == ATTEMPT_TAKEN || file_error(error, "lock", writer->config->cache);
        if (waited_ms == WRITER_NOTICE_MS)
            announce(writer, holder, "writing to");
    }
    return error_set(error, REASON_CACHE_BUSY, "other processes have held %s for %d minutes",
                     writer->config->cache, WAIT_LIMIT_MS / 60000);
}

void lock_release(struct writer *writer)
{
    struct flock lock = one_byte(F_UNLCK, WRITERS_BYTE);

    if (writer->lock_file >= 0)
        (void)fcntl(writer->lock_file, F_SETLK, &lock);
}

void writer_claim(struct writer *writer, const struct digest *work)
{
    off_t hash = (off_t)(load_u64(work->bytes) >> (64 - CLAIM_HASH_BITS));
    off_t first = WRITERS_BYTE + 1 + hash * BYTES_PER_CLAIM;
    off_t byte = first;
    struct error ignored;
    pid_t holder = 0;

    if (!open_lock_file(writer, &ignored))
        return;
    for (int waited_ms = POLL_MS; waited_ms < WAIT_LIMIT_MS && byte < first + BYTES_PER_CLAIM &&
                                  try_or_pause(writer, byte, &holder) == ATTEMPT_HELD;
         waited_ms += POLL_MS) {
        /* All who wait for a stopped process move on to the next byte, and one of them gets it. */
        if (waited_ms % LOOK_MS == 0 && is_stopped(holder))
            byte++;
        if (waited_ms == CLAIM_NOTICE_MS)
            announce(writer, holder, "adding the same module to");
    }
}

bool lock_marks_litter(const struct writer *writer)
{
    return lseek(writer->lock_file, 0, SEEK_END) != 0;
}

/* A hole needs no room on the disk. */
bool lock_mark_litter(const struct writer *writer, bool has_litter, struct error *error)
{
    return ftruncate(writer->lock_file, has_litter) == 0 ||
           file_error(error, "write to", writer->config->cache);
}
