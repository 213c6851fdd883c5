/* The decision on a load. Every route to "allow" goes through admit(). */
#ifndef WARPGUARD_SHIM_ADMIT_H
#define WARPGUARD_SHIM_ADMIT_H

#include "shim/module.h"
#include "shim/pick.h"

struct request {
    const void *memory; /* the program's image, or the content of its file */
    size_t file_size;
    bool is_file;
    const char *source; /* the file that holds the image, or NULL */
    struct jit_options jit;
    unsigned gpu_sms[MAX_GPU_MODELS]; /* the models that it must serve */
    size_t gpu_count;
};

/*
 * On CUDA_SUCCESS, `module` has its editions and `replacement` is all that the driver may be given.
 * Only diagnostic mode can leave both empty, which means to load the program's image as it is. Any
 * other result is for the program, and has been reported if it is a refusal.
 */
MUST_CHECK CUresult admit(const struct request *request, struct module *module,
                          struct buffer *replacement);

#endif
