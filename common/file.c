#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    DRAFT_NAME_ATTEMPTS = 100,
};

void file_format_error(struct error *error, const char *action, const char *path)
{
    int cause = errno;
    char text[128];

    error_format(error, REASON_IO, "cannot %s %s: %s", action, path,
                 strerror_r(cause, text, sizeof(text)));
    errno = cause;
}

bool file_open(const char *path, int *descriptor, struct stat *status, struct error *error)
{
    *descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (*descriptor < 0)
        return file_error(error, "open", path);
    if (fstat(*descriptor, status) == 0 && S_ISREG(status->st_mode))
        return true;
    close(*descriptor);
    error_format(error, REASON_IO, "%s is not a regular file", path);
    errno = EINVAL;
    return false;
}

/* Stops early at the end of the file. */
static bool read_content(int descriptor, const char *path, uint64_t offset, size_t size,
                         struct buffer *content, struct error *error)
{
    if (!buffer_reserve(content, size + 1, error))
        return false;
    while (content->size < size) {
        ssize_t count = pread(descriptor, content->data + content->size, size - content->size,
                              (off_t)(offset + content->size));

        if (count == 0)
            break;
        if (count > 0)
            content->size += (size_t)count;
        else if (errno != EINTR)
            return file_error(error, "read", path);
    }
    content->data[content->size] = '\0';
    return true;
}

bool file_read(const char *path, size_t limit_bytes, struct buffer *content, struct error *error)
{
    int descriptor;
    struct stat status;

    if (!file_open(path, &descriptor, &status, error))
        return false;

    size_t size = (size_t)status.st_size;
    bool ok = size <= limit_bytes
                  ? read_content(descriptor, path, 0, size, content, error)
                  : error_set(error, REASON_LIMIT, "%s has %zu bytes, and the limit is %zu", path,
                              size, limit_bytes);

    close(descriptor);
    if (!ok)
        buffer_free(content);
    return ok;
}

bool file_read_range(const char *path, uint64_t offset, size_t size, struct buffer *content,
                     struct error *error)
{
    int descriptor;
    struct stat status;

    if (!file_open(path, &descriptor, &status, error))
        return false;

    bool ok = read_content(descriptor, path, offset, size, content, error);

    close(descriptor);
    return ok && (content->size == size ||
                  error_set(error, REASON_IO, "%s is shorter than it was a moment ago", path));
}

bool file_map(const char *path, struct bytes *content, struct error *error)
{
    int descriptor;
    struct stat status;

    *content = (struct bytes){0};
    if (!file_open(path, &descriptor, &status, error))
        return false;

    size_t size = (size_t)status.st_size;
    void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : NULL;
    bool ok = data != MAP_FAILED || file_error(error, "map", path);

    close(descriptor);
    if (ok)
        *content = (struct bytes){data, size};
    return ok;
}

void file_unmap(struct bytes *content)
{
    if (content->size)
        munmap((void *)content->data, content->size);
    *content = (struct bytes){0};
}

ssize_t file_write_calmly(int descriptor, const void *data, size_t size)
{
    sigset_t signals;
    sigset_t previous;
    sigset_t pending;

    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, &previous);
    sigpending(&pending);

    ssize_t count = TEMP_FAILURE_RETRY(write(descriptor, data, size));
    int cause = errno;
    int raised = cause == EPIPE ? SIGPIPE : SIGXFSZ;

    /* One that was pending before is the program's own. */
    if (count < 0 && (cause == EPIPE || cause == EFBIG) && !sigismember(&pending, raised)) {
        sigemptyset(&signals);
        sigaddset(&signals, raised);
        sigtimedwait(&signals, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    errno = cause;
    return count;
}

static bool open_temporary(struct file_draft *draft, mode_t mode, struct error *error)
{
    for (int attempt = 0; attempt < DRAFT_NAME_ATTEMPTS; attempt++) {
        char *name = text_format(error, "%s.%ld-%d.tmp", draft->path, (long)getpid(), attempt);

        if (!name)
            return false;
        draft->descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (draft->descriptor >= 0) {
            draft->temporary_path = name;
            return true;
        }
        free(name);
        if (errno != EEXIST)
            break;
    }
    return file_error(error, "create", draft->path);
}

bool file_draft_begin(struct file_draft *draft, const char *path, mode_t mode, struct error *error)
{
    struct stat status;

    *draft = (struct file_draft){.descriptor = -1};
    /* The final rename would replace a link or a device, such as /dev/stdout, itself. */
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, REASON_IO, "cannot replace %s: it is not a regular file", path);
    draft->path = text_format(error, "%s", path);
    if (draft->path && open_temporary(draft, mode, error))
        return true;
    file_draft_discard(draft);
    return false;
}

bool file_draft_append(struct file_draft *draft, struct bytes content, struct error *error)
{
    for (size_t done = 0; done < content.size;) {
        ssize_t count =
            file_write_calmly(draft->descriptor, content.data + done, content.size - done);

        if (count < 0)
            return file_error(error, "write", draft->path);
        done += (size_t)count;
    }
    return true;
}

static bool sync_folder_of(const char *path, struct error *error)
{
    char *folder = path_folder(path, error);

    if (!folder)
        return false;

    /* A folder that cannot be opened or synced at all (EINVAL) offers nothing more to wait for. */
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = descriptor < 0 || fsync(descriptor) == 0 || errno == EINVAL ||
              file_error(error, "sync", folder);

    if (descriptor >= 0)
        close(descriptor);
    free(folder);
    return ok;
}

bool file_draft_commit(struct file_draft *draft, bool replace, struct error *error)
{
    bool named = fsync(draft->descriptor) == 0 &&
                 (replace ? rename : link)(draft->temporary_path, draft->path) == 0;
    bool ok = named ? sync_folder_of(draft->path, error) : file_error(error, "write", draft->path);

    if (named && replace) {
        free(draft->temporary_path);
        draft->temporary_path = NULL;
    }
    file_draft_discard(draft);
    return ok;
}

void file_draft_discard(struct file_draft *draft)
{
    int cause = errno;

    if (draft->descriptor >= 0)
        close(draft->descriptor);
    if (draft->temporary_path)
        unlink(draft->temporary_path);
    free(draft->temporary_path);
    free(draft->path);
    *draft = (struct file_draft){.descriptor = -1};
    errno = cause;
}

bool file_write(const char *path, struct bytes content, mode_t mode, struct error *error)
{
    struct file_draft draft;

    if (!file_draft_begin(&draft, path, mode, error))
        return false;
    if (file_draft_append(&draft, content, error))
        return file_draft_commit(&draft, true, error);
    file_draft_discard(&draft);
    return false;
}

bool file_make_folder(const char *path, mode_t mode, struct error *error)
{
    char *prefix = text_format(error, "%s", path);

    if (!prefix)
        return false;
    /* A parent that cannot be made shows as the failure of the last step. */
    for (char *slash = strchr(prefix, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (slash[strspn(slash, "/")] == '\0')
            break;
        *slash = '\0';
        (void)mkdir(prefix, 0755);
        *slash = '/';
    }
    free(prefix);
    return mkdir(path, mode) == 0 || errno == EEXIST || file_error(error, "create", path);
}

struct bytes text_skip_byte_order_mark(struct bytes text)
{
    static const uint8_t mark[] = {0xef, 0xbb, 0xbf};

    if (text.size < sizeof(mark) || memcmp(text.data, mark, sizeof(mark)) != 0)
        return text;
    return (struct bytes){text.data + sizeof(mark), text.size - sizeof(mark)};
}

char *text_format(struct error *error, const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length >= 0)
        return text;
    (void)error_no_memory(error);
    return NULL;
}

char *path_folder(const char *path, struct error *error)
{
    const char *slash = strrchr(path, '/');

    if (!slash)
        return text_format(error, ".");
    return text_format(error, "%.*s", slash == path ? 1 : (int)(slash - path), path);
}

char *path_absolute(const char *path, struct error *error)
{
    if (path[0] == '/')
        return text_format(error, "%s", path);

    char *current = getcwd(NULL, 0);

    if (!current) {
        file_format_error(error, "resolve", path);
        return NULL;
    }

    char *absolute = text_format(error, "%s/%s", current, path);

    free(current);
    return absolute;
}
