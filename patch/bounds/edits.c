#include "patch/bounds/edits.h"

#include <string.h>

#include "patch/bounds/warm.h"

struct bounds_edits {
    struct planner planner;
    const struct manifest *manifest;
    size_t next_function;
    struct judge *judges[SASS_RZ]; /* of the section, by window */
};

struct bounds_edits *bounds_edits_new(struct flow_program *program,
                                      const struct flow_survey *survey,
                                      const struct manifest *manifest, struct error *error)
{
    struct bounds_edits *bounds = array_new(1, sizeof(*bounds), error);

    if (!bounds)
        return NULL;
    bounds->manifest = manifest;
    if (planner_open(&bounds->planner, program, survey, manifest->bounds, error))
        return bounds;
    bounds_edits_free(bounds);
    return NULL;
}

void bounds_edits_free(struct bounds_edits *bounds)
{
    if (bounds)
        planner_close(&bounds->planner);
    free(bounds);
}

static struct judge *judge_for(struct bounds_edits *bounds, const struct access_check *check,
                               struct edit_list *edits, struct error *error)
{
    struct judge **judge = &bounds->judges[check->window];

    if (*judge && (*judge)->private_slot == check->private_slot)
        return *judge;

    struct edit *edit = edit_list_add(edits, check->pointer.offset, sizeof(**judge), error);

    if (!edit)
        return NULL;
    edit->emit_cold = emit_judge;
    *judge = edit->context;
    (*judge)->window = check->window;
    (*judge)->private_slot = check->private_slot;
    (*judge)->section = planner_unit(&bounds->planner)->section;
    return *judge;
}

static void emit_failure(struct assembler *out, void *context)
{
    emit_second_test(out, context);
    emit_stub(out, context);
}

/* The edit keeps a copy of the check, and of each that it covers. */
static bool add_check(struct bounds_edits *bounds, const struct access_check *first,
                      struct edit_list *edits, struct error *error)
{
    struct judge *judge = judge_for(bounds, first, edits, error);
    size_t count = 1;

    for (const struct access_check *check = first; check->covers; check = check->covers)
        count++;

    struct edit *edit =
        judge ? edit_list_add(edits, first->pointer.offset, count * sizeof(*first), error) : NULL;

    if (!edit)
        return false;
    edit->emit_inline = emit_test;
    edit->emit_cold = emit_failure;

    struct access_check *copy = edit->context;

    for (const struct access_check *check = first; check; check = check->covers, copy++) {
        *copy = *check;
        copy->judge = judge;
        copy->covers = check->covers ? copy + 1 : NULL;
    }
    return true;
}

struct step_run {
    size_t count;
    struct test_step steps[];
};

static void emit_steps(struct assembler *out, void *context)
{
    const struct step_run *run = context;

    for (const struct test_step *step = run->steps; step < run->steps + run->count; step++) {
        emit_await(out, step->wait.scoreboards, step->wait.cycles);
        emit(out, step->op);
    }
    leave_running(out);
}

static bool add_steps(const struct planner *planner, struct edit_list *edits, struct error *error)
{
    for (size_t i = 0, count; i < planner->step_count; i += count) {
        const struct test_step *steps = &planner->steps[i];

        for (count = 1; i + count < planner->step_count && steps[count].anchor == steps->anchor;)
            count++;

        struct edit *edit = edit_list_add(edits, steps->anchor,
                                          sizeof(struct step_run) + count * sizeof(*steps), error);

        if (!edit)
            return false;

        struct step_run *run = edit->context;

        edit->emit_inline = emit_steps;
        run->count = count;
        memcpy(run->steps, steps, count * sizeof(*steps));
    }
    return true;
}

/* At one anchor, captures come before tests, and branches last. */
static bool add_function(struct bounds_edits *bounds, struct edit_list *edits, struct error *error)
{
    const struct planner *planner = &bounds->planner;

    if (!add_warming(planner, edits))
        return false;
    for (size_t i = 0; i < planner->capture_count; i++) {
        struct edit *edit = edit_list_add(edits, planner->captures[i].capture.anchor,
                                          sizeof(struct capture_code), error);

        if (!edit)
            return false;
        edit->emit_inline = emit_capture;
        *(struct capture_code *)edit->context = planner->captures[i];
    }
    if (!add_steps(planner, edits, error))
        return false;
    for (size_t i = 0; i < planner->access_count; i++) {
        const struct planned_access *planned = &planner->accesses[i];

        if (access_is_checked(planned) && planned->check.test.form != TEST_COVERED &&
            !add_check(bounds, &planned->check, edits, error))
            return false;
    }
    return true;
}

static uint32_t kernel_slot(const struct bounds_edits *bounds, uint32_t section)
{
    const struct manifest *manifest = bounds->manifest;

    for (size_t i = bounds->next_function;
         i < manifest->function_count && manifest->functions[i].section == section; i++) {
        if (manifest->functions[i].private_slot != MANIFEST_NONE)
            return manifest->functions[i].private_slot;
    }
    return MANIFEST_NONE;
}

bool bounds_add_edits(struct bounds_edits *bounds, uint32_t section, struct edit_list *edits,
                      uint32_t *registers, struct error *error)
{
    const struct manifest *manifest = bounds->manifest;
    struct planner *planner = &bounds->planner;
    uint32_t unit = planner->program->unit_of_section[section];

    if (unit == FLOW_NONE)
        return true;
    for (size_t i = 0; i < ARRAY_LENGTH(bounds->judges); i++)
        bounds->judges[i] = NULL;
    planner_start_unit(planner, unit, kernel_slot(bounds, section));
    for (; bounds->next_function < manifest->function_count &&
           manifest->functions[bounds->next_function].section == section;
         bounds->next_function++) {
        const struct manifest_function *function = &manifest->functions[bounds->next_function];
        uint32_t index =
            flow_function_at(planner->program, (struct flow_place){section, function->offset});

        if (index == FLOW_NONE)
            return error_set(error, REASON_PATCH_FAILED, "no function starts at %#x",
                             function->offset);
        if (!planner_choose(planner, index, function->private_slot) ||
            !add_function(bounds, edits, error))
            return false;
        *registers = planner->registers > *registers ? planner->registers : *registers;
    }
    return true;
}
