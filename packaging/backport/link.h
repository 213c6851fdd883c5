/* _dl_find_object(), which came with glibc 2.35. */
#include_next <link.h>

#ifndef WARPGUARD_PACKAGING_BACKPORT_LINK_H
#define WARPGUARD_PACKAGING_BACKPORT_LINK_H

#define _dl_find_object backport_find_object

/* Of the link map, only the name is filled. */
struct dl_find_object {
    struct link_map *dlfo_link_map;
    struct link_map map;
    ElfW(Addr) address;
};

static inline int backport_match_object(struct dl_phdr_info *object, size_t size, void *context)
{
    struct dl_find_object *found = context;

    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

        if (segment->p_type == PT_LOAD &&
            found->address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz) {
            found->map.l_name = (char *)object->dlpi_name;
            return 1;
        }
    }
    return 0;
}

/* Unlike dladdr(), this does not wait for another thread's constructors. */
static inline int backport_find_object(void *address, struct dl_find_object *found)
{
    *found = (struct dl_find_object){.dlfo_link_map = &found->map, .address = (ElfW(Addr))address};
    return dl_iterate_phdr(backport_match_object, found) ? 0 : -1;
}

#endif
