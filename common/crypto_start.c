/*
 * OpenSSL 3.5 reports a failed allocation by first starting itself, so one that fails while it is
 * starting waits for ever. Those few small allocations therefore come from static memory.
 */
#include "common/crypto_start.h"

#include <openssl/crypto.h>
#include <stdalign.h>
#include <string.h>

#include "common/bytes.h"

static alignas(max_align_t) uint8_t reserve[4096];
static size_t reserve_used;
static _Thread_local bool is_starting;

static bool is_reserved(const void *memory)
{
    return (uintptr_t)memory - (uintptr_t)reserve < sizeof(reserve);
}

static void *allocate(size_t size, const char *file, int line)
{
    (void)file;
    (void)line;
    if (size == 0)
        return NULL;
    if (!is_starting || size > sizeof(reserve) - reserve_used)
        return malloc(size);

    void *memory = reserve + reserve_used;

    reserve_used += align_up(size, alignof(max_align_t));
    return memory;
}

static void release(void *memory, const char *file, int line)
{
    (void)file;
    (void)line;
    if (!is_reserved(memory))
        free(memory);
}

static void *resize(void *memory, size_t size, const char *file, int line)
{
    if (size == 0) {
        release(memory, file, line);
        return NULL;
    }
    if (!memory)
        return allocate(size, file, line);
    if (!is_reserved(memory))
        return realloc(memory, size);

    /* The old size is not kept, and copying more than it does no harm. */
    size_t rest = sizeof(reserve) - (size_t)((uint8_t *)memory - reserve);
    void *moved = allocate(size, file, line);

    return moved ? memmove(moved, memory, size < rest ? size : rest) : NULL;
}

bool crypto_start_openssl(void)
{
    /* If OpenSSL is in use already, this is refused, and it keeps its own allocator. */
    (void)CRYPTO_set_mem_functions(allocate, resize, release);
    is_starting = true;

    /* A FIPS setting on the host can withdraw HMAC, and the exit handler races with threads. */
    bool started = OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL);

    is_starting = false;
    return started;
}
