#include "abi/tally.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/file.h"
#include "common/parcel.h"

enum {
    ANSWER_WAIT_SECONDS = 10,
};

/* Anyone can list the names of sockets, so the name is not the secret. */
struct key {
    uint8_t name[16];
    uint8_t secret[TALLY_SECRET_BYTES];
};

const char *const tally_counter_names[TALLY_LOGGED_COUNT] = {
    [TALLY_PROCESSES] = "processes",
    [TALLY_MODULES] = "modules",
    [TALLY_PATCHED_MODULES] = "patched_modules",
    [TALLY_LAUNCHES] = "launches",
    [TALLY_PATCHED_LAUNCHES] = "patched_launches",
    [TALLY_REFUSALS] = "refusals",
    [TALLY_FINDINGS] = "findings",
    [TALLY_TRAPPED] = "violations_trapped",
    [TALLY_CONTINUED] = "violations_continued",
    [TALLY_ALLOCATIONS] = "allocations",
    [TALLY_SHARING] = "allocations_sharing",
    [TALLY_UNFENCED] = "allocations_unfenced",
    [TALLY_STALE_ARGUMENTS] = "stale_arguments",
};

uint64_t tally_read(const struct tally *tally, enum tally_counter counter)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < TALLY_STRIPES; i++)
        sum += atomic_load_explicit(&tally->stripes[i].counts[counter], memory_order_relaxed);
    return sum;
}

void tally_add(struct tally *tally, enum tally_counter counter, uint64_t amount)
{
    atomic_fetch_add_explicit(&tally->stripes[TALLY_STRIPES - 1].counts[counter], amount,
                              memory_order_relaxed);
}

void pid_set_add(struct pid_set *set, pid_t pid)
{
    unsigned bit = (unsigned)pid % TALLY_PID_BITS;

    atomic_fetch_or(&set->bits[bit / CHAR_BIT], (unsigned char)(1U << bit % CHAR_BIT));
}

bool pid_set_has(const struct pid_set *set, pid_t pid)
{
    unsigned bit = (unsigned)pid % TALLY_PID_BITS;

    return atomic_load(&set->bits[bit / CHAR_BIT]) >> bit % CHAR_BIT & 1;
}

static struct sockaddr_un socket_address(const struct key *key)
{
    return parcel_address(TALLY_NAME, key->name, sizeof(key->name));
}

static bool is_secret(const uint8_t *left, const uint8_t *right)
{
    uint8_t difference = 0;

    for (size_t i = 0; i < TALLY_SECRET_BYTES; i++)
        difference |= left[i] ^ right[i];
    return difference == 0;
}

/* NULL unless `file` is the tally that the key is for. */
static struct tally *map_tally(int file, const struct key *key)
{
    struct stat status;

    if (fstat(file, &status) != 0 || status.st_size != sizeof(struct tally))
        return NULL;

    struct tally *tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

    if (tally == MAP_FAILED)
        return NULL;
    if (tally->version == TALLY_VERSION && is_secret(tally->secret, key->secret))
        return tally;
    (void)munmap(tally, sizeof(*tally));
    return NULL;
}

static int open_socket(const struct key *key)
{
    struct sockaddr_un address = socket_address(key);
    int server = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (server < 0 || bind(server, (struct sockaddr *)&address, sizeof(address)) == 0)
        return server;
    (void)close(server);
    return -1;
}

bool tally_create(struct tally_host *host, struct error *error)
{
    struct tally empty = {.version = TALLY_VERSION};
    struct key key;
    char key_text[2 * sizeof(key) + 1];
    char path[64];

    if (getrandom(&key, sizeof(key), 0) != sizeof(key))
        return file_error(error, "make", "the job's tally");
    memcpy(empty.secret, key.secret, sizeof(key.secret));
    bytes_to_hex((const uint8_t *)&key, sizeof(key), key_text);
    *host = (struct tally_host){.file = memfd_create(TALLY_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING),
                                .socket = open_socket(&key)};
    (void)snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), host->file);
    errno = host->file < 0 ? errno : EFBIG; /* what a short write means */
    /* Written in full and sealed, since counting in a missing page would raise SIGBUS. */
    if (host->file >= 0 && file_write_calmly(host->file, &empty, sizeof(empty)) == sizeof(empty) &&
        fcntl(host->file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
        setenv(TALLY_VARIABLE, path, 1) == 0 && setenv(TALLY_KEY_VARIABLE, key_text, 1) == 0)
        host->tally = map_tally(host->file, &key);
    return host->tally || file_error(error, "make", "the job's tally");
}

void tally_serve(const struct tally_host *host)
{
    uint8_t secret[TALLY_SECRET_BYTES];
    struct sockaddr_un asker;
    socklen_t asker_size = sizeof(asker);

    if (recvfrom(host->socket, secret, sizeof(secret), 0, (struct sockaddr *)&asker, &asker_size) ==
            sizeof(secret) &&
        is_secret(secret, host->tally->secret))
        parcel_send(host->socket, &asker, asker_size, "", 1, host->file);
}

/* In another process namespace the path can lead anywhere, and opening a device has effects. */
static int open_by_path(const struct key *key)
{
    const char *path = secure_getenv(TALLY_VARIABLE);
    struct stat status;

    (void)key;
    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDWR | O_CLOEXEC);
}

static int ask_launcher(const struct key *key)
{
    const struct timeval patience = {.tv_sec = ANSWER_WAIT_SECONDS};
    const struct sockaddr_un any_name = {.sun_family = AF_UNIX};
    struct sockaddr_un address = socket_address(key);
    int client = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int file = -1;
    char answer;

    if (client < 0)
        return -1;
    if (setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) == 0 &&
        setsockopt(client, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) == 0 &&
        bind(client, (const struct sockaddr *)&any_name, sizeof(any_name.sun_family)) == 0 &&
        connect(client, (struct sockaddr *)&address, sizeof(address)) == 0 &&
        TEMP_FAILURE_RETRY(send(client, key->secret, sizeof(key->secret), MSG_NOSIGNAL)) > 0)
        file = parcel_receive(client, &answer, sizeof(answer));
    (void)close(client);
    return file;
}

bool tally_attach(struct tally **tally, struct error *error)
{
    static int (*const routes[])(const struct key *) = {open_by_path, ask_launcher};
    /* A privileged process may read this one too: all that it can lead to is a tally. */
    const char *key_text = getenv(TALLY_KEY_VARIABLE);
    struct key key;

    *tally = NULL;
    if (!key_text && !getenv(TALLY_VARIABLE))
        return true;
    if (!key_text || !bytes_from_hex(key_text, (uint8_t *)&key, sizeof(key)))
        return error_set(error, REASON_IO, TALLY_KEY_VARIABLE " is missing or malformed");
    for (size_t i = 0; i < ARRAY_LENGTH(routes) && !*tally; i++) {
        int file = routes[i](&key);

        if (file >= 0) {
            *tally = map_tally(file, &key);
            (void)close(file);
        }
    }
    return *tally || error_set(error, REASON_IO, "it has ended, or is out of reach");
}
