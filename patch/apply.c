/* Carries out a plan: turns its checks into edits, and gives each kernel what they need. */
#include "abi/private_param.h"
#include "flow/flow.h"
#include "patch/bounds/edits.h"
#include "patch/bounds/variables.h"
#include "patch/cfi/check.h"
#include "patch/cfi/export_list.h"
#include "patch/patch.h"
#include "rewrite/layout.h"
#include "rewrite/metadata.h"

/* How far the manifest's lists, which are ordered by section, have been carried out. */
struct progress {
    const struct manifest *manifest;
    size_t site;
    struct bounds_edits *bounds; /* or NULL */
};

static uint32_t emit_check(struct assembler *out, void *context)
{
    struct check *check = context;

    check_start(check, out);
    return emit_usual_part(check);
}

static void emit_rest_of_check(struct assembler *out, void *context)
{
    (void)out;
    emit_rare_part(context);
}

/* Raises `registers` to the count that they need. */
static bool add_checks(struct progress *next, uint32_t section, struct edit_list *edits,
                       uint32_t *registers, struct error *error)
{
    const struct manifest *manifest = next->manifest;

    for (; next->site < manifest->site_count && manifest->sites[next->site].section == section;
         next->site++) {
        const struct manifest_site *site = &manifest->sites[next->site];
        uint32_t needed = manifest_registers_needed(site) + SASS_HIDDEN_REGISTERS;

        if (site->rewrite.form == FORM_NONE)
            continue;

        struct edit *edit = edit_list_add(edits, site->offset, sizeof(struct check), error);

        if (!edit)
            return false;
        edit->emit_detour = emit_check;
        edit->emit_cold = emit_rest_of_check;
        *(struct check *)edit->context = check_of_site(manifest, (uint32_t)next->site);
        *registers = needed > *registers ? needed : *registers;
    }
    return true;
}

static bool apply_to_section(struct rewrite *rewrite, struct progress *next, uint32_t section,
                             struct error *error)
{
    uint32_t registers = 0;
    struct edit_list edits =
        next->bounds ? bounds_edits_take(next->bounds, section, &registers) : (struct edit_list){0};
    bool applied = add_checks(next, section, &edits, &registers, error) &&
                   (!edits.count || rewrite_section(rewrite, section, &edits, error)) &&
                   (!registers || rewrite_raise_registers(rewrite, section, registers, error));

    edit_list_free(&edits);
    return applied;
}

static bool apply_to_kernel(struct rewrite *rewrite, const struct manifest_kernel *kernel,
                            struct error *error)
{
    return rewrite_raise_registers(rewrite, kernel->section,
                                   kernel->registers + kernel->added_registers, error) &&
           rewrite_add_stack(rewrite, kernel->section, kernel->added_stack_bytes, error) &&
           (kernel->private_offset == MANIFEST_NONE ||
            rewrite_add_param(rewrite, kernel->section, kernel->private_offset,
                              kernel->bounds.private_bytes ? kernel->bounds.private_bytes
                                                           : private_param_bytes(kernel->identity),
                              error));
}

static bool apply(struct bytes cubin, const struct manifest *manifest,
                  const struct flow_survey *survey, struct bounds_edits *bounds,
                  struct buffer *patched, struct error *error)
{
    struct progress next = {.manifest = manifest, .bounds = bounds};
    struct rewrite rewrite;
    bool applied =
        rewrite_open(&rewrite, cubin, survey, error) &&
        (!manifest->export_count || patch_list_exports(&rewrite.draft, manifest, error)) &&
        bounds_rename_variables(&rewrite.draft, manifest, error);

    for (uint32_t i = 0; applied && i < rewrite.cubin.section_count; i++)
        applied = apply_to_section(&rewrite, &next, i, error);
    for (size_t i = 0; applied && i < manifest->kernel_count; i++)
        applied = apply_to_kernel(&rewrite, &manifest->kernels[i], error);
    applied = applied && rewrite_write(&rewrite, patched, error);
    if (!applied)
        buffer_free(patched);
    rewrite_close(&rewrite);
    return applied;
}

static bool survey_and_apply(struct bytes cubin, struct patch *patch, struct buffer *patched,
                             struct error *error)
{
    struct flow_program program;
    struct flow_survey survey;

    if (!flow_open_whole(cubin, patch->manifest.profile, NULL, &program, error))
        return false;

    bool applied = flow_survey(&program, &survey, error) &&
                   apply(cubin, &patch->manifest, &survey, patch->edits, patched, error);

    flow_survey_free(&survey);
    flow_close(&program);
    return applied;
}

static bool has_checked_access(const struct manifest *manifest)
{
    struct manifest_totals totals = {0};
    uint64_t checked = 0;

    manifest_count(manifest, &totals);
    for (size_t space = 0; space < ACCESS_SPACE_COUNT; space++)
        checked += totals.accesses[space][ACCESS_BOUNDED] + totals.accesses[space][ACCESS_CONFINED];
    return checked > 0;
}

bool patch_apply(struct bytes cubin, struct patch *patch, struct buffer *patched,
                 struct error *error)
{
    const struct manifest *manifest = &patch->manifest;

    for (size_t i = 0; i < manifest->kernel_count; i++) {
        if (manifest->kernels[i].bounds.private_bytes)
            return survey_and_apply(cubin, patch, patched, error);
    }
    if (has_checked_access(manifest))
        return survey_and_apply(cubin, patch, patched, error);
    for (size_t i = 0; i < manifest->site_count; i++) {
        if (manifest->sites[i].rewrite.form != FORM_NONE)
            return apply(cubin, manifest, NULL, NULL, patched, error);
    }
    return true;
}
