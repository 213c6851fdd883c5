/* The key file. It holds one key, or two while a rotation is under way. */
#ifndef WARPGUARD_CACHE_KEYRING_H
#define WARPGUARD_CACHE_KEYRING_H

#include "common/digest.h"

enum {
    KEY_BYTES = 32,
    KEY_ID_BYTES = 8,
    KEYRING_CAPACITY = 2,
};

struct host_key {
    uint8_t secret[KEY_BYTES];
    uint8_t id[KEY_ID_BYTES]; /* public; tells another host's entry from a tampered one */
};

/* New entries are sealed with the first key. Wipe it after use, also after a failure. */
struct keyring {
    struct host_key keys[KEYRING_CAPACITY];
    size_t count;
};

/* Refuses a file that others could read or could have written. */
MUST_CHECK bool keyring_load(const char *path, struct keyring *keyring, struct error *error);
/* Makes a key file for its owner alone, unless there is one. */
MUST_CHECK bool keyring_create(const char *path, struct error *error);
/* Replaces the key file, keeping its owner, group and mode. */
MUST_CHECK bool keyring_save(const char *path, const struct keyring *keyring, struct error *error);
/* Puts a new key first. The keyring has room for it. */
MUST_CHECK bool keyring_push(struct keyring *keyring, struct error *error);
void keyring_wipe(struct keyring *keyring);

/* NULL if no key has this id. */
const struct host_key *keyring_find(const struct keyring *keyring, struct bytes id);
MUST_CHECK bool host_key_tag(const struct host_key *key, struct bytes message, struct digest *tag,
                             struct error *error);

#endif
