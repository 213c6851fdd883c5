#include "cache/keyring.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/crypto.h"
#include "common/file.h"

#define KEY_MAGIC "WGKEY\0\0\0"
/* No record starts like this, so a key's id is never the start of a valid tag. */
#define KEY_ID_LABEL "warpguard key id"

enum {
    KEY_FORMAT_VERSION = 1,
    MAGIC_BYTES = sizeof(KEY_MAGIC) - 1,
    HEADER_BYTES = MAGIC_BYTES + 4,
    FILE_LIMIT_BYTES = HEADER_BYTES + KEYRING_CAPACITY * KEY_BYTES,
};

bool host_key_tag(const struct host_key *key, struct bytes message, struct digest *tag,
                  struct error *error)
{
    return crypto_hmac((struct bytes){key->secret, KEY_BYTES}, &message, 1, tag->bytes, error);
}

static bool derive_id(struct host_key *key, struct error *error)
{
    struct bytes label = {(const uint8_t *)KEY_ID_LABEL, sizeof(KEY_ID_LABEL) - 1};
    struct digest tag;

    if (!host_key_tag(key, label, &tag, error))
        return false;
    memcpy(key->id, tag.bytes, KEY_ID_BYTES);
    return true;
}

/* Whoever can write the key's folder can put a key of their own there, and then forge entries. */
static bool check_owner(const char *path, const struct stat *key, struct error *error)
{
    char *folder = path_folder(path, error);
    struct stat status;

    if (!folder)
        return false;

    bool ok = stat(folder, &status) == 0 || file_error(error, "examine", folder);

    if (ok && (status.st_mode & S_IWOTH) && !(status.st_mode & S_ISVTX))
        ok = error_set(error, REASON_KEY_EXPOSED, "everyone can write to %s, which holds the key",
                       folder);
    else if (ok && key->st_uid != 0 && key->st_uid != geteuid() && key->st_uid != status.st_uid)
        ok = error_set(error, REASON_KEY_EXPOSED,
                       "the key %s belongs to user %u, who is not you, root or its folder's owner",
                       path, (unsigned)key->st_uid);
    free(folder);
    return ok;
}

static bool check_access(const char *path, const struct stat *status, struct error *error)
{
    if (status->st_mode & (S_IRWXO | S_IWGRP))
        return error_set(error, REASON_KEY_EXPOSED, "the key %s has mode %03o, not 600 or 640",
                         path, status->st_mode & 0777);
    return check_owner(path, status, error);
}

static bool parse_keys(const char *path, struct bytes file, struct keyring *keyring,
                       struct error *error)
{
    if (file.size < HEADER_BYTES || memcmp(file.data, KEY_MAGIC, MAGIC_BYTES) != 0)
        return error_set(error, REASON_KEY_INVALID, "%s is not a WarpGuard key file", path);

    uint32_t version = load_u32(file.data + MAGIC_BYTES);
    size_t key_bytes = file.size - HEADER_BYTES;

    if (version > KEY_FORMAT_VERSION)
        return error_set(error, REASON_NEWER_FORMAT,
                         "the key %s has format %u, and this release reads up to %d", path, version,
                         KEY_FORMAT_VERSION);
    if (version == 0 || key_bytes == 0 || key_bytes % KEY_BYTES || file.size > FILE_LIMIT_BYTES)
        return error_set(error, REASON_KEY_INVALID, "the key %s is damaged", path);
    keyring->count = key_bytes / KEY_BYTES;
    for (size_t i = 0; i < keyring->count; i++) {
        memcpy(keyring->keys[i].secret, file.data + HEADER_BYTES + i * KEY_BYTES, KEY_BYTES);
        if (!derive_id(&keyring->keys[i], error))
            return false;
    }
    return true;
}

bool keyring_load(const char *path, struct keyring *keyring, struct error *error)
{
    uint8_t file[FILE_LIMIT_BYTES + 1];
    struct stat status;
    int descriptor;

    *keyring = (struct keyring){0};
    if (!file_open(path, &descriptor, &status, error)) {
        if (errno == ENOENT || errno == EACCES)
            error->reason = REASON_KEY_MISSING;
        return false;
    }

    ssize_t size = TEMP_FAILURE_RETRY(read(descriptor, file, sizeof(file)));
    bool ok = (size >= 0 || file_error(error, "read", path)) &&
              check_access(path, &status, error) &&
              parse_keys(path, (struct bytes){file, (size_t)size}, keyring, error);

    close(descriptor);
    crypto_wipe(file, sizeof(file));
    return ok;
}

/* Takes the access rights of `old`, or makes a new file if that is NULL. */
static bool write_keys(const char *path, const struct keyring *keyring, const struct stat *old,
                       struct error *error)
{
    uint8_t file[FILE_LIMIT_BYTES] = KEY_MAGIC;
    struct file_draft draft;

    if (!file_draft_begin(&draft, path, 0600, error))
        return false;
    store_u32(file + MAGIC_BYTES, KEY_FORMAT_VERSION);
    for (size_t i = 0; i < keyring->count; i++)
        memcpy(file + HEADER_BYTES + i * KEY_BYTES, keyring->keys[i].secret, KEY_BYTES);

    bool ok = file_draft_append(
        &draft, (struct bytes){file, HEADER_BYTES + keyring->count * KEY_BYTES}, error);

    crypto_wipe(file, sizeof(file));
    if (ok && old &&
        (fchown(draft.descriptor, old->st_uid, old->st_gid) != 0 ||
         fchmod(draft.descriptor, old->st_mode & 0777) != 0))
        ok = file_error(error, "keep the owner and mode of", path);
    if (ok)
        return file_draft_commit(&draft, old != NULL, error);
    file_draft_discard(&draft);
    return false;
}

bool keyring_create(const char *path, struct error *error)
{
    struct keyring keyring = {0};

    if (access(path, F_OK) == 0)
        return true;

    bool ok = keyring_push(&keyring, error) &&
              (write_keys(path, &keyring, NULL, error) || errno == EEXIST);

    keyring_wipe(&keyring);
    return ok;
}

bool keyring_save(const char *path, const struct keyring *keyring, struct error *error)
{
    /* Through a link, replace the file that it names, so that the old key is really gone. */
    char *target = realpath(path, NULL);
    struct stat old;
    bool ok = target && stat(target, &old) == 0 ? write_keys(target, keyring, &old, error)
                                                : file_error(error, "examine", path);

    free(target);
    return ok;
}

bool keyring_push(struct keyring *keyring, struct error *error)
{
    memmove(keyring->keys + 1, keyring->keys, keyring->count++ * sizeof(keyring->keys[0]));
    return crypto_random(keyring->keys[0].secret, KEY_BYTES, error) &&
           derive_id(&keyring->keys[0], error);
}

void keyring_wipe(struct keyring *keyring)
{
    crypto_wipe(keyring, sizeof(*keyring));
}

const struct host_key *keyring_find(const struct keyring *keyring, struct bytes id)
{
    for (size_t i = 0; i < keyring->count; i++) {
        if (bytes_equal(id, (struct bytes){keyring->keys[i].id, KEY_ID_BYTES}))
            return &keyring->keys[i];
    }
    return NULL;
}
