/* Finding the device code in a file: an image by itself, a host ELF file, or an archive of them. */
#ifndef WARPGUARD_IMAGE_SCAN_H
#define WARPGUARD_IMAGE_SCAN_H

#include "image/size.h"

enum scan_place {
    SCAN_WHOLE_FILE,     /* the file, or the archive's member, is the image */
    SCAN_FATBIN_SECTION, /* where nvcc puts what the CUDA runtime loads */
    SCAN_DATA_SECTION,   /* anywhere else, where only the program knows what it is for */
};

struct scan_hit {
    struct image image; /* points into the file; a fatbin's entry headers have been checked */
    enum scan_place place;
    const char *member; /* of an archive, valid during the visit; otherwise NULL */
};

typedef bool scan_visitor(void *context, const struct scan_hit *hit, struct error *error);

/*
 * Visits each image in file order. Fails with REASON_UNKNOWN_FILE for a file of any other type. PTX
 * is found by itself and in fatbins, but not among a program's strings.
 */
MUST_CHECK bool scan_file(struct bytes file, scan_visitor *visit, void *context,
                          struct error *error);

/* Whether this is a dynamically linked executable. */
bool scan_is_program(struct bytes file);

#endif
