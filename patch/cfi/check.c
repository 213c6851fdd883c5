#include "patch/cfi/check.h"

#include "abi/private_param.h"

/* The last scratch register holds the predicates, and the first a uniform target or an identity. */
static void emit_prologue(const struct check *check)
{
    const struct manifest_rewrite *rewrite = check->rewrite;
    struct assembler *out = check->assembler;

    if (rewrite->predicate != MANIFEST_NONE)
        emit_wait_for_all(out);
    if (rewrite->scratch_saved) {
        emit_pause(out, SASS_LONGEST_LATENCY);
        emit(out, op_move_stack(-CHECK_STACK_BYTES));
    } else if (rewrite->scratch_dead || (check->keyed && rewrite->dead_count)) {
        emit_pause(out, SASS_LONGEST_LATENCY);
    } else if (rewrite->predicate_saved) {
        emit_pause(out, out->arch->condition_latency);
    }
    for (uint32_t i = 0; rewrite->scratch_saved && i < rewrite->scratch_count; i++)
        emit(out, op_store_stack(i, rewrite->scratch + i));
    if (rewrite->predicate_saved)
        emit(out, op_save_predicates(rewrite->scratch + rewrite->scratch_count - 1));
    if (check->transfer.operand == SASS_OPERAND_UNIFORM)
        emit(out, op_move_uniform(rewrite->scratch, check->transfer.reg));
    if (rewrite->form == FORM_KERNEL)
        emit(out, op_load_bank(path_register(check, PATH_STATE),
                               rewrite->private_slot + PRIVATE_IDENTITY_OFFSET));
}

static void emit_epilogue(const struct check *check)
{
    const struct manifest_rewrite *rewrite = check->rewrite;

    if (rewrite->predicate_saved)
        emit(check->assembler,
             op_restore_predicates(rewrite->scratch + rewrite->scratch_count - 1));
    for (uint32_t i = 0; rewrite->scratch_saved && i < rewrite->scratch_count; i++)
        emit(check->assembler, op_load_stack(rewrite->scratch + i, i));
    if (rewrite->scratch_saved)
        emit(check->assembler, op_move_stack(CHECK_STACK_BYTES));
}

static void emit_call(const struct check *check)
{
    uint32_t full = check->rewrite->predicate;

    emit_push(check);
    if (!check->rewrite->spill_bits)
        return;
    if (check->direct && check->site->site_class == SITE_DIRECT_CALL) {
        emit_direct(check, SASS_NOT + full, &check->site->targets[0]);
        full = SASS_PT;
    }
    emit_branch(check->assembler, full, check->slow);
    emit_label(check->assembler, check->resume);
}

/* A spilled record matches no call site. Only ahead of a tree is it worth testing for first. */
static void emit_chained_search(const struct check *check)
{
    uint32_t empty = check->rewrite->predicate;

    if (!search_is_tree(check)) {
        emit_search(check, check->slow);
        return;
    }
    emit(check->assembler, op_test(empty, path_register(check, PATH_STATE), COMPARE_EQUAL, 0));
    emit_branch(check->assembler, empty, check->slow);
    emit_search(check, check->failed);
}

struct check check_of_site(const struct manifest *manifest, uint32_t site_id)
{
    const struct manifest_site *site = &manifest->sites[site_id];

    return (struct check){
        .site = site,
        .rewrite = &site->rewrite,
        .site_number = manifest_first_site_number(manifest) + site_id,
        .probes = site->rewrite.probe_count ? &manifest->exports[site->rewrite.first_probe] : NULL,
    };
}

void check_start(struct check *check, struct assembler *out)
{
    const struct manifest_site *site = check->site;
    const struct manifest_rewrite *rewrite = check->rewrite;
    /* The cubin has records that name the very instruction which calls the driver. */
    bool calls_driver = site->target_count && site->targets[0].section == 0;

    check->assembler = out;
    check->transfer = sass_transfer_decode(out->arch, sass_load(site->window), site->offset);
    check->keyed = site->site_class == SITE_RETURN && rewrite->form != FORM_SET;
    check->direct = sass_transfer_is_plain(&check->transfer, sass_load(site->window)) &&
                    !calls_driver && !rewrite->predicate_saved && !rewrite->scratch_saved;
    check->passed = new_label(out);
    check->failed = new_label(out);
    check->slow = new_label(out);
    check->resume = new_label(out);
}

static bool unspills(const struct check *check)
{
    return check->keyed && check->rewrite->form == FORM_CHAIN;
}

uint32_t emit_usual_part(const struct check *check)
{
    const struct manifest_site *site = check->site;

    emit_prologue(check);
    if (site->rewrite.form != FORM_SET && !check->keyed)
        emit_call(check);
    if (site->outcome == OUTCOME_PROTECTED) {
        if (unspills(check))
            emit_chained_search(check);
        else
            emit_search(check, check->failed);
        emit_label(check->assembler, check->passed);
    }
    if (check->keyed)
        emit_pop(check);
    emit_epilogue(check);
    return emit_moved(check->assembler, sass_load(site->window), site->offset);
}

void emit_rare_part(const struct check *check)
{
    struct assembler *out = check->assembler;

    emit_label(out, check->slow);
    if (unspills(check))
        emit_unspill(check);
    if (check->rewrite->spill_bits) {
        emit_spill(check);
        emit_branch(out, SASS_PT, check->resume);
    }
    emit_label(out, check->failed);
    if (check->site->outcome == OUTCOME_PROTECTED)
        emit_report(check);
}
