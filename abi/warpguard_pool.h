/*
 * Lets a memory pool give each of its pieces its own bounds under `warpguard run --bounds`.
 * Otherwise the two calls do nothing. Make them only once the program has used CUDA. Any thread
 * may. Before glibc 2.34, link with -ldl.
 */
#ifndef WARPGUARD_POOL_H
#define WARPGUARD_POOL_H

#include <dlfcn.h>
#include <stddef.h>

/* cuGetExportTable() gives this for the 16 bytes of that name. NVIDIA's driver has no such table.
 */
#define WARPGUARD_POOL_TABLE "WarpGuard pool 1"

struct warpguard_pool_table {
    void (*allocated)(const void *piece, size_t size_bytes);
    void (*freed)(const void *piece);
};

static inline const struct warpguard_pool_table *warpguard_pool_find_table(void)
{
    static const struct warpguard_pool_table none = {NULL, NULL};
    static const void *known;
    const void *table = __atomic_load_n(&known, __ATOMIC_ACQUIRE);
    void *driver = table ? NULL : dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);

    if (driver) {
        int (*get)(const void **table, const void *name);
        void *symbol = dlsym(driver, "cuGetExportTable");

        __builtin_memcpy(&get, &symbol, sizeof(get));
        if (!get || get(&table, WARPGUARD_POOL_TABLE) != 0)
            table = &none;
        __atomic_store_n(&known, table, __ATOMIC_RELEASE);
        (void)dlclose(driver);
    }
    return table ? (const struct warpguard_pool_table *)table : &none;
}

/*
 * The pool has given out this piece, of the size that was asked for. From then on, kernels may use
 * only the declared pieces of the block that it lies in. It replaces any piece that it overlaps.
 */
static inline void warpguard_pool_allocated(const void *piece, size_t size_bytes)
{
    const struct warpguard_pool_table *table = warpguard_pool_find_table();

    if (table->allocated)
        table->allocated(piece, size_bytes);
}

/* No later launch may use the piece. Call this before the pool can give it out again. */
static inline void warpguard_pool_freed(const void *piece)
{
    const struct warpguard_pool_table *table = warpguard_pool_find_table();

    if (table->freed)
        table->freed(piece);
}

#endif
