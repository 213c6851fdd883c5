/*
 * cuGetProcAddress. The driver knows which version of a call a caller's version and flags mean, so
 * it is asked first, and its answer is swapped by address.
 */
#include <stdio.h>
#include <string.h>

#include "shim/driver.h"
#include "shim/process.h"
#include "shim/report.h"
#include "shim/routes.h"

/* The names that were asked for in an unknown version. The process lock covers it. */
static char unknown_names[256];

static bool has_prefix(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

/*
 * By prefix, which takes in the calls that a later driver adds to these families. The runtime asks
 * for cuSubgrid*, which no header declares, and which may start kernels.
 */
static bool needs_hook(const char *name)
{
#define NAME_ENTRY(name) #name,
    static const char *const prefixes[] = {"cuLibraryLoad", "cuFuncGetParam", "cuKernelGetParam",
                                           "cuSubgrid", HOOKED_CALLS(NAME_ENTRY)};
#undef NAME_ENTRY

    if (has_prefix(name, "cuLaunchHostFunc"))
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
        if (has_prefix(name, prefixes[i]))
            return true;
    return false;
}

static CUresult judge_unknown_variant(void)
{
    struct error error;

    process_lock();
    error_format(&error, REASON_UNKNOWN_VARIANT, "the driver has an unknown version of:%s",
                 unknown_names);
    process_unlock();
    return report_verdict(&(struct subject){.what = "a call"}, &error);
}

static void note_unknown_variant(const char *name)
{
    process_lock();

    size_t length = strlen(unknown_names);

    if (!strstr(unknown_names, name))
        (void)snprintf(unknown_names + length, sizeof(unknown_names) - length, " %s", name);
    process_unlock();
}

/* The runtime asks for hundreds of calls that it never makes, so only making one is refused. */
static void swap_address(const char *name, void **address)
{
    CUresult (*refusal)(void) = judge_unknown_variant;
    void *stub = route_find_stub(name, *address);

    if (stub) {
        *address = stub;
    } else if (needs_hook(name)) {
        note_unknown_variant(name);
        if (process_enforces())
            memcpy(address, &refusal, sizeof(refusal));
        else
            (void)judge_unknown_variant();
    }
}

CUresult hook_cuGetProcAddress(const char *name, void **address, int version, cuuint64_t flags)
{
    CUresult result = driver.cuGetProcAddress(name, address, version, flags);

    if (result == CUDA_SUCCESS && name && address && *address)
        swap_address(name, address);
    return result;
}

CUresult hook_cuGetProcAddress_v2(const char *name, void **address, int version, cuuint64_t flags,
                                  CUdriverProcAddressQueryResult *status)
{
    CUresult result = driver.cuGetProcAddress_v2(name, address, version, flags, status);

    if (result == CUDA_SUCCESS && name && address && *address)
        swap_address(name, address);
    return result;
}
