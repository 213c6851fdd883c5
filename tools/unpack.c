#include "tools/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/file.h"

enum {
    DEPTH_LIMIT = 4,
    /* An archive, with those inside it, may unpack to this many times its size, and a bit more. */
    GROWTH_LIMIT = 1000,
    GROWTH_SLACK_BYTES = 64 << 20,
    BLOCK_BYTES = 1 << 16,
};

static bool spool_open(struct spool *spool, struct error *error)
{
    const char *folder = getenv("TMPDIR");
    char *name = text_format(error, "%s/warpguard.XXXXXX", folder && *folder ? folder : "/tmp");

    if (!name)
        return false;
    spool->descriptor = mkostemp(name, O_CLOEXEC);

    bool ok = (spool->descriptor >= 0 && unlink(name) == 0) || file_error(error, "create", name);

    if (spool->descriptor >= 0)
        snprintf(spool->path, sizeof(spool->path), "/proc/self/fd/%d", spool->descriptor);
    free(name);
    return ok;
}

void spool_free(struct spool *spool)
{
    if (spool->path[0])
        close(spool->descriptor);
}

static bool spool_append(struct spool *spool, const uint8_t *data, size_t size, struct error *error)
{
    if (size > spool->budget_bytes) {
        spool->budget_bytes = 0;
        return error_set(error, REASON_LIMIT, "it unpacks to more than %d times its size",
                         GROWTH_LIMIT);
    }
    spool->budget_bytes -= size;
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pwrite(spool->descriptor, data + done, size - done, (off_t)spool->size_bytes);

        if (count < 0)
            return file_error(error, "write", "a temporary file in TMPDIR");
        done += (size_t)count;
        spool->size_bytes += (size_t)count;
    }
    return true;
}

static bool damaged(struct archive *reader, struct error *error)
{
    const char *cause = archive_error_string(reader);

    return error_set(error, REASON_BAD_IMAGE, "the archive cannot be read: %s",
                     cause ? cause : "it is damaged");
}

static bool copy_member(struct spool *spool, struct archive *reader, struct archive_entry *entry,
                        struct error *error)
{
    uint64_t end = spool->size_bytes + (uint64_t)archive_entry_size(entry);
    uint8_t block[BLOCK_BYTES];
    la_ssize_t count;

    while ((count = archive_read_data(reader, block, sizeof(block))) > 0) {
        if (!spool_append(spool, block, (size_t)count, error))
            return false;
    }
    if (count < 0)
        return damaged(reader, error);
    /* libarchive leaves out a hole at the end of a sparse file. */
    while (spool->size_bytes < end) {
        size_t size = MIN(end - spool->size_bytes, sizeof(block));

        if (!spool_append(spool, memset(block, 0, size), size, error))
            return false;
    }
    return true;
}

static bool visit_member(struct spool *spool, struct archive *reader, struct archive_entry *entry,
                         member_visitor *visit, void *context, struct error *error)
{
    const char *name = archive_entry_pathname(entry);
    struct member member = {name ? name : "?",
                            .offset = align_up(spool->size_bytes, (uint64_t)getpagesize())};

    if (!spool->path[0] && !spool_open(spool, error))
        return false;
    while (*member.name == '/' || strncmp(member.name, "./", 2) == 0)
        member.name++;
    spool->size_bytes = member.offset;

    bool ok = copy_member(spool, reader, entry, error);
    bool stays = false;
    size_t size = spool->size_bytes - member.offset;

    if (ok && size) {
        void *map =
            mmap(NULL, size, PROT_READ, MAP_PRIVATE, spool->descriptor, (off_t)member.offset);

        member.content = (struct bytes){map, size};
        ok = map != MAP_FAILED || error_no_memory(error);
        stays = ok && visit(context, &member);
        if (ok)
            munmap(map, size);
    }
    if (!stays)
        spool->size_bytes = member.offset;
    return ok || error_context(error, "%s", member.name);
}

/* Each format is named, as libarchive would hand some of the others to outside programs. */
static bool open_reader(struct archive *reader, struct bytes archive)
{
    return archive_read_support_format_zip(reader) == ARCHIVE_OK &&
           archive_read_support_format_tar(reader) == ARCHIVE_OK &&
           archive_read_support_filter_gzip(reader) == ARCHIVE_OK &&
           archive_read_support_filter_bzip2(reader) == ARCHIVE_OK &&
           archive_read_support_filter_xz(reader) == ARCHIVE_OK &&
           archive_read_support_filter_zstd(reader) == ARCHIVE_OK &&
           archive_read_open_memory(reader, archive.data, archive.size) == ARCHIVE_OK;
}

static bool not_an_archive(struct error *error)
{
    return error_set(error, REASON_UNKNOWN_FILE, "it is not a zip or tar file");
}

static bool read_members(struct spool *spool, struct archive *reader, member_visitor *visit,
                         void *context, struct error *error)
{
    struct archive_entry *entry;

    for (bool is_first = true;; is_first = false) {
        int status = archive_read_next_header(reader, &entry);

        /* Any file that starts with enough zeros reads as an empty tar file. */
        if (status == ARCHIVE_EOF)
            return !is_first || not_an_archive(error);
        /* A warning is about a name or an attribute, and leaves the content readable. */
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return damaged(reader, error);
        if (spool->depth > DEPTH_LIMIT)
            return error_set(error, REASON_LIMIT, "archives are nested more than %d deep",
                             DEPTH_LIMIT);
        if (archive_entry_filetype(entry) == AE_IFREG &&
            !visit_member(spool, reader, entry, visit, context, error))
            return false;
    }
}

bool unpack_each(struct spool *spool, struct bytes archive, member_visitor *visit, void *context,
                 struct error *error)
{
    struct archive *reader = archive_read_new();

    if (!reader)
        return error_no_memory(error);

    /* libarchive gives names in the thread's character set, and none that does not fit it. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t previous = uselocale(utf8);

    if (spool->depth++ == 0)
        spool->budget_bytes = (uint64_t)archive.size * GROWTH_LIMIT + GROWTH_SLACK_BYTES;

    bool ok = open_reader(reader, archive) ? read_members(spool, reader, visit, context, error)
                                           : not_an_archive(error);

    spool->depth--;
    archive_read_free(reader);
    uselocale(previous);
    if (utf8)
        freelocale(utf8);
    return ok;
}
