/* From a job's CUjit_options to the flags that the driver would give its compiler. */
#include "tools/compile_ptx.h"

#include <cuda.h>
#include <stdio.h>

#include "tools/ptx_compiler.h"

enum {
    /* On every GPU that we read code for. */
    REGISTERS_PER_BLOCK = 65536,
    THREADS_PER_ALLOCATION = 128, /* a warp on each of four schedulers */
    REGISTERS_PER_ALLOCATION = 8,
    MAX_REGISTERS = 255,
    MAX_THREADS = 1024,

    FIRST_EXACT_TARGET = 90,
    JIT_TARGET_SM_MASK = 0xffff,
};

_Static_assert(PTX_FLAG_COUNT + 2 <= PTX_COMPILER_MAX_FLAGS, "each flag needs its word");

static uint32_t register_limit(const struct ptx_options *options)
{
    uint32_t limit = options->values[CU_JIT_MAX_REGISTERS];
    uint32_t threads = options->values[CU_JIT_THREADS_PER_BLOCK];

    if (threads == 0 || threads > MAX_THREADS)
        return limit;

    uint32_t fitting = (uint32_t)(REGISTERS_PER_BLOCK / align_up(threads, THREADS_PER_ALLOCATION));

    fitting -= fitting % REGISTERS_PER_ALLOCATION;
    if (fitting > MAX_REGISTERS)
        fitting = MAX_REGISTERS;
    return limit && limit < fitting ? limit : fitting;
}

/* An option that is not set has the value 0, which for most of them is also the default. */
static void apply_options(const struct ptx_options *options, struct ptx_flags *flags)
{
    const uint32_t *values = options->values;
    const struct {
        enum ptx_flag flag;
        uint32_t value;
    } numbers[] = {
        {PTX_FLAG_MAX_REGISTERS, register_limit(options)},
        {PTX_FLAG_DEBUG, values[CU_JIT_GENERATE_DEBUG_INFO]},
        {PTX_FLAG_MIN_BLOCKS, values[CU_JIT_MIN_CTA_PER_SM]},
        {PTX_FLAG_MAX_THREADS, values[CU_JIT_MAX_THREADS_PER_BLOCK]},
        {PTX_FLAG_OVERRIDE_DIRECTIVES, values[CU_JIT_OVERRIDE_DIRECTIVE_VALUES]},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
        if (numbers[i].value)
            ptx_flags_set(flags, numbers[i].flag, numbers[i].value);
    if (options->is_set[CU_JIT_OPTIMIZATION_LEVEL])
        ptx_flags_set(flags, PTX_FLAG_OPTIMIZATION, values[CU_JIT_OPTIMIZATION_LEVEL]);
    if (values[CU_JIT_CACHE_MODE])
        (void)snprintf(flags->values[PTX_FLAG_LOAD_CACHE], PTX_FLAG_VALUE_BYTES,
                       values[CU_JIT_CACHE_MODE] == CU_JIT_CACHE_OPTION_CG ? "cg" : "ca");
    if (options->is_set[CU_JIT_POSITION_INDEPENDENT_CODE])
        (void)snprintf(flags->values[PTX_FLAG_POSITION_INDEPENDENT], PTX_FLAG_VALUE_BYTES,
                       values[CU_JIT_POSITION_INDEPENDENT_CODE] ? "true" : "false");
}

/* Driver 580 compiles for sm_90a whatever the text's own target, and later GPUs have such a form
 * too. */
static void spell_target(const struct ptx_job *job, char word[PTX_FLAG_WORD_BYTES])
{
    uint32_t asked = job->options.values[CU_JIT_TARGET] & JIT_TARGET_SM_MASK;
    uint32_t sm = asked ? asked : job->gpu_sm;

    (void)snprintf(word, PTX_FLAG_WORD_BYTES, "--gpu-name=sm_%u%s", sm,
                   sm >= FIRST_EXACT_TARGET ? "a" : "");
}

bool compile_ptx(const char *driver_path, const struct ptx_job *job, struct buffer *cubin,
                 struct error *error)
{
    char spelled[PTX_COMPILER_MAX_FLAGS][PTX_FLAG_WORD_BYTES];
    const char *words[PTX_COMPILER_MAX_FLAGS] = {spelled[0]};
    size_t count = 1;
    struct ptx_flags flags = job->flags;

    spell_target(job, spelled[0]);
    apply_options(&job->options, &flags);
    for (enum ptx_flag flag = 0; flag < PTX_FLAG_COUNT; flag++) {
        words[count] = spelled[count];
        count += ptx_flags_spell(&flags, flag, spelled[count]);
    }
    if (job->options.values[CU_JIT_GENERATE_LINE_INFO])
        words[count++] = "--generate-line-info";
    return ptx_compiler_run(driver_path, words, count, job->text, cubin, error);
}
