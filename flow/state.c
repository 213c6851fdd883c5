#include "flow/state.h"

#include "flow/register_set.h"
#include "sass/meaning.h"

enum {
    WORD_BYTES = 4,
    NO_CELL = STATE_MAX_CELLS,
};

static uint32_t least(uint32_t left, uint32_t right)
{
    return left < right ? left : right;
}

bool state_shape_start(struct state_shape *shape, const struct flow_program *program,
                       uint32_t function, const struct sass_set *followed, struct error *error)
{
    shape->program = program;
    shape->function = &program->functions[function];
    shape->followed = *followed;
    shape->register_count = shape->slot_count = 0;
    shape->lost_slots = false;
    for (uint32_t reg = 0; reg < SASS_P0; reg++) {
        bool has_cell = sass_set_has(followed, reg) && sass_set_has(&shape->function->writes, reg);

        shape->cell_of[reg] = has_cell ? (uint16_t)shape->register_count : NO_CELL;
        if (has_cell)
            shape->names[shape->register_count++] = reg;
    }

    /* Stores from a second place of the stack pointer can reach as many words again. */
    uint32_t slots = least(shape->function->stored_words, 2 * shape->function->stored_span);

    shape->cell_count = shape->register_count + least(slots, STATE_MAX_SLOTS);
    return value_pool_start(&shape->pool, error);
}

static uint32_t register_on_entry(struct state_shape *shape, uint32_t reg)
{
    if (shape->function->is_kernel)
        return VALUE_COMPUTED;
    return reg == SASS_SP ? value_from(&shape->pool, FLOW_FROM_STACK, 0, 0)
                          : value_from(&shape->pool, FLOW_FROM_ENTRY, 0, reg);
}

static uint32_t slot_on_entry(struct state_shape *shape, uint64_t name)
{
    return name >> 32 || shape->function->is_kernel
               ? VALUE_COMPUTED
               : value_from(&shape->pool, FLOW_FROM_ENTRY_STACK, 0, (uint32_t)name);
}

static uint32_t cell_value(struct state_shape *shape, uint32_t cell, uint32_t content)
{
    if (content != VALUE_ON_ENTRY)
        return content;
    return cell < shape->register_count ? register_on_entry(shape, (uint32_t)shape->names[cell])
                                        : slot_on_entry(shape, shape->names[cell]);
}

bool state_join(struct state_shape *shape, uint32_t *state, const uint32_t *other)
{
    bool changed = false;

    if (memcmp(state, other, shape->cell_count * sizeof(*state)) == 0)
        return false;
    for (uint32_t cell = 0; cell < shape->cell_count; cell++) {
        if (state[cell] == other[cell] || other[cell] == VALUE_NOTHING)
            continue;

        uint32_t joined = state[cell] == VALUE_NOTHING
                              ? other[cell]
                              : value_join(&shape->pool, cell_value(shape, cell, state[cell]),
                                           cell_value(shape, cell, other[cell]));

        changed |= joined != state[cell];
        state[cell] = joined;
    }
    return changed;
}

static uint32_t read_register(struct state_shape *shape, const uint32_t *state, uint32_t reg)
{
    uint32_t cell = reg < SASS_P0 ? shape->cell_of[reg] : NO_CELL;

    if (reg == SASS_RZ)
        return value_from(&shape->pool, FLOW_FROM_CONSTANT, 0, 0);
    if (cell != NO_CELL)
        return cell_value(shape, cell, state[cell]);
    if (!sass_set_has(&shape->function->writes, reg))
        return register_on_entry(shape, reg);
    return value_flagged(&shape->pool, value_from(&shape->pool, FLOW_FROM_UNFOLLOWED, 0, reg),
                         FLOW_UNSEEN);
}

/* The slot that lies `offset` bytes from a pointer, if that is at a known place in a frame. */
static bool name_slot(const struct state_shape *shape, uint32_t pointer, uint32_t offset,
                      uint64_t *name)
{
    const struct flow_value *value = value_read(&shape->pool, pointer);
    const struct flow_origin *origin = value->origins;

    if (value->count != 1 || (value->flags & FLOW_COMPUTED) || origin->kind != FLOW_FROM_STACK ||
        origin->motion == FLOW_VARIES)
        return false;
    *name = (uint64_t)origin->place << 32 | (uint32_t)(origin->offset + offset);
    return true;
}

static uint32_t slot_cell(struct state_shape *shape, uint64_t name, bool may_add)
{
    uint32_t low = 0;
    uint32_t cell = shape->register_count + shape->slot_count;

    for (uint32_t high = shape->slot_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if (shape->names[shape->by_name[middle]] < name)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < shape->slot_count && shape->names[shape->by_name[low]] == name)
        return shape->by_name[low];
    if (!may_add || cell == shape->cell_count)
        return NO_CELL;
    memmove(&shape->by_name[low + 1], &shape->by_name[low],
            (shape->slot_count++ - low) * sizeof(*shape->by_name));
    shape->by_name[low] = (uint16_t)cell;
    shape->names[cell] = name;
    return cell;
}

/* A slot without a cell has not been stored to, unless the cells ran out. */
static uint32_t read_slot(struct state_shape *shape, const uint32_t *state, uint32_t pointer,
                          uint32_t offset)
{
    uint32_t value = VALUE_COMPUTED;
    uint64_t name;

    if (pointer == VALUE_NOTHING)
        return VALUE_NOTHING;
    if (name_slot(shape, pointer, offset, &name)) {
        uint32_t cell = slot_cell(shape, name, false);

        if (cell != NO_CELL)
            value = cell_value(shape, cell, state[cell]);
        else if (!shape->lost_slots)
            value = slot_on_entry(shape, name);
    }
    return value_flagged(&shape->pool, value,
                         FLOW_DOUBTFUL | (value_read(&shape->pool, pointer)->flags & FLOW_UNSEEN));
}

uint32_t state_read(struct state_shape *shape, const uint32_t *state, struct flow_location location)
{
    return location.on_stack
               ? read_slot(shape, state, read_register(shape, state, SASS_SP), location.where)
               : read_register(shape, state, location.where);
}

static bool is_stack_access(const struct sass_access *access)
{
    return access->space == SASS_SPACE_LOCAL && access->base != SASS_NO_REGISTER &&
           access->uniform_base == SASS_NO_REGISTER && access->scale == 1;
}

static uint32_t relocated(struct state_shape *shape, const struct cubin_reloc *reloc)
{
    const struct cubin_symbol *symbol = &shape->program->cubin.symbols[reloc->symbol];
    uint64_t place = symbol->entry.st_value + (uint64_t)reloc->addend;

    if ((reloc->type != CUBIN_RELOC_LOW_32 && reloc->type != CUBIN_RELOC_HIGH_32) ||
        place > UINT32_MAX)
        return VALUE_COMPUTED;
    return value_from(&shape->pool,
                      reloc->type == CUBIN_RELOC_LOW_32 ? FLOW_FROM_ADDRESS_LOW
                                                        : FLOW_FROM_ADDRESS_HIGH,
                      symbol->section, (uint32_t)place);
}

static uint32_t bank_word(struct state_shape *shape, const uint32_t *state,
                          const struct sass_term *term)
{
    struct value_pool *pool = &shape->pool;
    uint32_t loaded = VALUE_NOTHING;

    if (shape->function->is_kernel && flow_is_first_stack_pointer(shape->program->arch, term))
        return value_from(pool, FLOW_FROM_STACK, 0, 0);
    if (term->reg == SASS_NO_REGISTER)
        return value_from(pool, FLOW_FROM_BANK, term->bank, (uint32_t)term->value);

    uint32_t number = read_register(shape, state, term->reg);
    struct flow_value index = *value_read(pool, number);
    bool listed = !(index.flags & FLOW_COMPUTED);

    for (size_t i = 0; listed && i < index.count; i++) {
        const struct flow_origin *origin = &index.origins[i];

        listed = origin->kind == FLOW_FROM_CONSTANT && origin->motion == FLOW_UNMOVED;
        loaded = value_join(
            pool, loaded,
            value_from(pool, FLOW_FROM_BANK, term->bank, (uint32_t)term->value + origin->place));
    }
    return value_flagged(pool,
                         listed ? loaded : value_from(pool, FLOW_FROM_INDEXED_BANK, term->bank, 0),
                         index.flags & (FLOW_DOUBTFUL | FLOW_UNSEEN));
}

static uint32_t term_value(struct state_shape *shape, const uint32_t *state,
                           const struct sass_instruction *instruction, uint32_t offset,
                           const struct sass_term *term)
{
    const struct flow_unit *unit = &shape->program->units[shape->function->unit];
    const struct sass_access *access = instruction->accesses;
    struct value_pool *pool = &shape->pool;

    if (term->kind == SASS_TERM_REGISTER)
        return read_register(shape, state, term->reg);

    const struct cubin_reloc *reloc =
        cubin_reloc_within(&shape->program->cubin.sections[unit->section], offset, SASS_INSN_BYTES);

    if (reloc)
        return term->kind == SASS_TERM_IMMEDIATE ? relocated(shape, reloc) : VALUE_COMPUTED;
    switch (term->kind) {
    case SASS_TERM_BANK:
        return bank_word(shape, state, term);
    case SASS_TERM_LOADED:
        if (!is_stack_access(access))
            return value_from(pool, FLOW_FROM_MEMORY, access->space, 0);
        return read_slot(shape, state, read_register(shape, state, access->base),
                         (uint32_t)(access->offset + term->value));
    case SASS_TERM_CODE_LOW:
    case SASS_TERM_CODE_HIGH:
        return value_from(
            pool, term->kind == SASS_TERM_CODE_LOW ? FLOW_FROM_ADDRESS_LOW : FLOW_FROM_ADDRESS_HIGH,
            unit->section, (uint32_t)term->value);
    default:
        return value_from(pool,
                          term->kind == SASS_TERM_SPECIAL ? FLOW_FROM_SPECIAL : FLOW_FROM_CONSTANT,
                          0, (uint32_t)term->value);
    }
}

static uint32_t result(struct state_shape *shape, const uint32_t *state,
                       const struct sass_instruction *instruction, uint32_t offset, uint32_t reg)
{
    struct sass_meaning meaning = sass_meaning_of(shape->program->arch, instruction, reg);
    struct value_pool *pool = &shape->pool;
    uint32_t value = VALUE_COMPUTED;

    for (size_t i = 0; meaning.making != SASS_COMPUTED && i < meaning.term_count; i++) {
        uint32_t term =
            value_scale(pool, term_value(shape, state, instruction, offset, &meaning.terms[i]),
                        meaning.terms[i].factor);

        if (i == 0)
            value = term;
        else
            value = meaning.making == SASS_SUM ? value_add(pool, value, term)
                                               : value_join(pool, value, term);
    }
    if (meaning.has_rest)
        value = value_add(pool, value, VALUE_COMPUTED);
    /* An aligned frame, or one of varying size, is measured from where it was made. */
    if (reg == SASS_SP && (meaning.making == SASS_COMPUTED || meaning.has_rest))
        return value_from(pool, FLOW_FROM_STACK, 0, offset + 1);
    return value;
}

static void write_cell(struct state_shape *shape, uint32_t *state, uint32_t cell, uint32_t value,
                       bool certain)
{
    state[cell] =
        certain ? value : value_join(&shape->pool, cell_value(shape, cell, state[cell]), value);
}

/* Stores through other pointers are passed over: whatever comes from the stack is doubtful. */
static void store(struct state_shape *shape, uint32_t *state,
                  const struct sass_instruction *instruction, bool certain)
{
    const struct sass_access *access = instruction->accesses;
    uint64_t name;

    for (uint32_t at = 0; is_stack_access(access) && access->base == SASS_SP &&
                          at + WORD_BYTES <= access->size_bytes;
         at += WORD_BYTES) {
        uint32_t reg = sass_stored_register(instruction, at);

        if (!name_slot(shape, read_register(shape, state, access->base),
                       (uint32_t)access->offset + at, &name))
            return;

        uint32_t cell = slot_cell(shape, name, true);

        shape->lost_slots |= cell == NO_CELL;
        if (cell != NO_CELL)
            write_cell(shape, state, cell,
                       reg == SASS_NO_REGISTER ? VALUE_COMPUTED : read_register(shape, state, reg),
                       certain);
    }
}

static void execute(struct state_shape *shape, uint32_t *state,
                    const struct sass_instruction *instruction, uint32_t offset, bool certain)
{
    uint32_t cells[SASS_P0];
    uint32_t results[SASS_P0];
    size_t count = 0;

    if (flow_stores_to_stack(instruction))
        store(shape, state, instruction, certain);
    for (uint32_t reg = registers_next(&instruction->writes, 0); reg < SASS_P0;
         reg = registers_next(&instruction->writes, reg + 1)) {
        cells[count] = shape->cell_of[reg];
        if (cells[count] != NO_CELL)
            results[count++] = result(shape, state, instruction, offset, reg);
    }
    while (count-- > 0)
        write_cell(shape, state, cells[count], results[count], certain);
}

static void doubt(struct state_shape *shape, uint32_t *state, const struct sass_set *touched)
{
    for (uint32_t cell = 0; cell < shape->register_count; cell++) {
        uint32_t reg = (uint32_t)shape->names[cell];

        if (reg != SASS_SP && sass_set_has(touched, reg))
            state[cell] =
                value_flagged(&shape->pool, cell_value(shape, cell, state[cell]), FLOW_DOUBTFUL);
    }
}

void state_call(struct state_shape *shape, uint32_t *state, const struct flow_site *call)
{
    struct sass_set touched = flow_callee_writes(shape->program, call);

    doubt(shape, state, &touched);
}

/* From where the predicate of the instruction at `end` has had the value that it has there. */
static uint32_t decided_from(const struct state_shape *shape, uint32_t start, uint32_t end)
{
    const struct flow_unit *unit = &shape->program->units[shape->function->unit];
    uint32_t predicate = sass_get(flow_insn(unit, end), SASS_CONDITION) & SASS_PT;
    struct sass_instruction instruction;

    if (predicate == SASS_PT ||
        !sass_decode(shape->program->arch, flow_insn(unit, end), end, &instruction) ||
        !sass_set_has(&instruction.reads, SASS_P0 + predicate))
        return end;
    for (; end > start; end -= SASS_INSN_BYTES) {
        uint32_t before = end - SASS_INSN_BYTES;

        if (!sass_decode(shape->program->arch, flow_insn(unit, before), before, &instruction) ||
            sass_set_has(&instruction.writes, SASS_P0 + predicate))
            break;
    }
    return end;
}

void state_run(struct state_shape *shape, uint32_t *state, uint32_t start, uint32_t end,
               bool selected)
{
    const struct flow_unit *unit = &shape->program->units[shape->function->unit];
    uint32_t decided = selected ? decided_from(shape, start, end) : end;
    uint32_t holds = decided < end ? sass_get(flow_insn(unit, end), SASS_CONDITION) : SASS_PT;

    for (uint32_t offset = start; offset < end; offset += SASS_INSN_BYTES) {
        struct sass_instruction instruction;

        if (!sass_decode(shape->program->arch, flow_insn(unit, offset), offset, &instruction)) {
            doubt(shape, state, &instruction.writes);
            continue;
        }

        uint32_t condition = sass_get(instruction.bits, SASS_CONDITION);
        /* A uniform instruction's condition is a uniform predicate of the same number. */
        bool is_decided = offset >= decided && (condition & SASS_PT) == (holds & SASS_PT) &&
                          sass_set_has(&instruction.reads, SASS_P0 + (holds & SASS_PT)) &&
                          registers_next(&instruction.writes, SASS_UR0) >= SASS_P0;

        if (!is_decided || condition == holds)
            execute(shape, state, &instruction, offset, is_decided || !instruction.conditional);
    }
}
