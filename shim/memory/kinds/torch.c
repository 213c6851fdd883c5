/*
 * PyTorch's own allocator, as a pool that declares its pieces. It tells its profiler of every block
 * that it gives out or takes back, by a call into another library, and that call is led through
 * here. A block may be larger than its tensor, so the allocator's allocate() is led here too.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shim/memory/kinds/kinds.h"
#include "shim/report.h"

/* clang-format off */
#define CALLS(X) \
    X(cuInit, cuInit) \
    X(cuMemAlloc_v2, cuMemAlloc_v2) \
    X(cuMemCreate, cuMemCreate)
/* clang-format on */

WATCHES(CALLS, torch_watches);

#define LIBRARY "libc10_cuda.so"
/* c10::reportMemoryUsageToProfiler(void *, long, size_t, size_t, c10::Device) */
#define REPORT_SYMBOL "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define ALLOCATOR_SYMBOL "_ZN3c104cuda20CUDACachingAllocator9allocatorE"
#define ALLOCATOR_TYPE "N3c104cuda20CUDACachingAllocator6Native22NativeCachingAllocatorE"

/* In a table of virtual functions, by the Itanium C++ ABI. A destructor takes two places. */
enum {
    TYPE_PLACE = -1,
    ALLOCATE_PLACE = 2,
};

static void (*next_report)(void *block, int64_t change_bytes, size_t allocated_bytes,
                           size_t reserved_bytes, uint16_t device);
/* It returns a c10::DataPtr, which starts with the address, through `result`. */
static void *(*next_allocate)(void **result, void *allocator, size_t size_bytes);

/* The call of allocate() in progress, until its block is told. An exception leaves it behind. */
static _Thread_local struct request {
    size_t size_bytes;
    const void *caller;
} wanted;

static struct range allocator_code; /* empty unless it is followed */

static void add_block(void *block, size_t size_bytes)
{
    struct piece piece = {{(uintptr_t)block, (uintptr_t)block + size_bytes}, .size = size_bytes};

    guard_lock();
    piece.allocated_at = guard_callers();
    if (wanted.size_bytes - 1 < size_bytes &&
        callers_pass(piece.allocated_at, (uintptr_t)wanted.caller, (uintptr_t)wanted.caller + 1)) {
        piece.size = wanted.size_bytes;
        wanted.size_bytes = 0;
    }
    pools_add(&piece);
    guard_unlock();
}

static void report(void *block, int64_t change_bytes, size_t allocated_bytes, size_t reserved_bytes,
                   uint16_t device)
{
    if (change_bytes > 0)
        add_block(block, (size_t)change_bytes);
    else
        pools_freed(block);
    next_report(block, change_bytes, allocated_bytes, reserved_bytes, device);
}

/* An exception may pass through this. */
static void *allocate(void **result, void *allocator, size_t size_bytes)
{
    const struct request outer = wanted;

    wanted = (struct request){size_bytes, __builtin_return_address(0)};

    void *returned = next_allocate(result, allocator, size_bytes);

    if (wanted.size_bytes)
        pools_trim(*result, size_bytes);
    wanted = outer;
    return returned;
}

bool torch_is_calling(void)
{
    guard_lock();

    bool is_calling = allocator_code.high &&
                      callers_pass(guard_callers(), allocator_code.low, allocator_code.high);

    guard_unlock();
    return is_calling;
}

struct library {
    uintptr_t base;
    const Elf64_Dyn *dynamic;
    struct range sealed; /* the pages that the loader has made read-only */
    struct range code;
    char *path;
};

static int find_library(struct dl_phdr_info *file, size_t size, void *argument)
{
    struct library *library = argument;
    uint64_t page_mask = ~((uint64_t)getpagesize() - 1);

    (void)size;
    if (strcmp(basename(file->dlpi_name), LIBRARY) != 0)
        return 0;
    library->base = file->dlpi_addr;
    library->path = strdup(file->dlpi_name);
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &file->dlpi_phdr[i];
        uintptr_t start = file->dlpi_addr + segment->p_vaddr;

        if (segment->p_type == PT_DYNAMIC)
            library->dynamic = (const Elf64_Dyn *)start;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            library->code = (struct range){start, start + segment->p_memsz};
        if (segment->p_type == PT_GNU_RELRO)
            library->sealed =
                (struct range){start & page_mask, (start + segment->p_memsz) & page_mask};
    }
    return 1;
}

static uintptr_t dynamic_value(const struct library *library, int64_t tag)
{
    for (const Elf64_Dyn *entry = library->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* Where the library keeps the address of a function that it calls, or NULL. */
static void **find_import(const struct library *library, const char *name)
{
    const Elf64_Rela *relocs = (const Elf64_Rela *)dynamic_value(library, DT_JMPREL);
    const Elf64_Sym *symbols = (const Elf64_Sym *)dynamic_value(library, DT_SYMTAB);
    const char *names = (const char *)dynamic_value(library, DT_STRTAB);
    size_t count = dynamic_value(library, DT_PLTRELSZ) / sizeof(*relocs);

    for (size_t i = 0; relocs && symbols && names && i < count; i++)
        if (strcmp(names + symbols[ELF64_R_SYM(relocs[i].r_info)].st_name, name) == 0)
            return (void **)(library->base + relocs[i].r_offset);
    return NULL;
}

static bool redirect(const struct library *library, void **place, any_function function)
{
    void *page = (void *)((uintptr_t)place & ~((uintptr_t)getpagesize() - 1));
    bool is_sealed = range_has(library->sealed, (uintptr_t)place);

    if (is_sealed && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0)
        return false;
    *(any_function _Atomic *)place = function;
    if (is_sealed)
        (void)mprotect(page, 1, PROT_READ);
    return true;
}

/* False if this PyTorch is not built as those that we know. Its handle is never closed. */
static bool follow(const struct library *library)
{
    void *handle = library->path ? dlopen(library->path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void ****allocator = handle ? dlsym(handle, ALLOCATOR_SYMBOL) : NULL;
    void *profiler = allocator ? dlsym(handle, REPORT_SYMBOL) : NULL;
    void **import = find_import(library, REPORT_SYMBOL);

    (void)dlerror();
    if (!profiler || !import || !*allocator)
        return false;

    void **virtuals = **allocator;
    const char *const *type = virtuals[TYPE_PLACE];

    /* Another allocator is the user's choice, and asks the driver or is a pool like any other. */
    if (!type || strcmp(type[1], ALLOCATOR_TYPE) != 0)
        return true;
    guard_lock();
    allocator_code = library->code;
    guard_unlock();
    memcpy(&next_report, &profiler, sizeof(profiler));
    memcpy(&next_allocate, &virtuals[ALLOCATE_PLACE], sizeof(next_allocate));
    return redirect(library, import, (any_function)report) &&
           redirect(library, &virtuals[ALLOCATE_PLACE], (any_function)allocate);
}

/* PyTorch asks the driver for memory before it gives any out, so no tensor is missed. */
static void look_for_torch(void)
{
    static _Atomic bool is_found;
    struct library library = {0};

    if (!is_found && dl_iterate_phdr(find_library, &library) && !atomic_exchange(&is_found, true) &&
        !follow(&library))
        report_say("this PyTorch's allocator is not one that WarpGuard can follow, so its tensors "
                   "share their bounds; set PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync");
    free(library.path);
}

static CUresult watch_cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    look_for_torch();
    return next_cuMemAlloc_v2(address, size);
}

static CUresult watch_cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                                  const CUmemAllocationProp *properties, unsigned long long flags)
{
    look_for_torch();
    return next_cuMemCreate(handle, size, properties, flags);
}

/* So that the first tensor is exact too. */
static CUresult watch_cuInit(unsigned flags)
{
    look_for_torch();
    return next_cuInit(flags);
}
