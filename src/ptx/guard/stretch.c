/* A branch between two loads makes the second wait for the first, and each test costs time to run
 * and to assemble. So a *stretch* gathers as many accesses as can be tested together. In
 *
 *     j0 = columns[k];  s += x[j0];  j1 = columns[k + 1];  s += x[j1];
 *
 * the first stretch is the two reads of `columns`, and the second is the two of `x`. Arithmetic
 * that their addresses need moves up, ahead of the test, and the rest is left for later.
 *
 * Only reads change their order. To take in a write, or a read that follows one, a stretch takes
 * all that comes before it, in order: that is its *prefix*. */
#include "ptx/guard/stretch.h"

#include "base/numbers.h"

#define MOST_OFFSET (1 << 28)        /* so that sums of offsets fit 32 bits */
#define MOST_WORDS GUARD_MOST_CHECKS /* that a stretch's reads hold in registers */
/* Instructions that may lie between two accesses of a stretch. A prefix is written twice. */
#define MOST_GAP 128
#define MOST_PREFIX_GAP 32

typedef struct register_marks {
    /* The number of the latest stretch in which an instruction that stays in place, or one that
     * moves up, has read or written the register. */
    uint32_t stay_read, stay_written, move_read, move_written;
    uint32_t definitions;
    const ptx_instruction *definition; /* the last */
} register_marks;

static void note_definition(void *context, uint32_t reg, bool written)
{
    planner *p = context;
    if (written) {
        p->marks[reg].definitions++;
        p->marks[reg].definition = p->at;
    }
}

bool planner_start(planner *p, const trace *found, arena *memory)
{
    const ptx_function *function = found->function;
    uint32_t count = function->instruction_count;
    *p = (planner){found, function->instructions,
                   .placements = ARENA_NEW(memory, placement, count + 1),
                   .is_tested = ARENA_NEW(memory, bool, count + 1),
                   .marks = ARENA_NEW(memory, register_marks, function->register_count + 1)};
    cupola_status status = ptx_flow_build(function, memory, &p->flow);
    bool is_ready = !status && p->placements && p->is_tested && p->marks;
    cupola_status_destroy(status);
    for (p->at = p->code; is_ready && p->at < p->code + count; p->at++)
        ptx_visit_registers(p->at, note_definition, p);
    return is_ready;
}

static bool is_weak_read(const ptx_instruction *instruction)
{
    return instruction->opcode == PTX_OP_LDU ||
           (instruction->opcode == PTX_OP_LD && instruction->modifiers.order <= PTX_ORDER_WEAK);
}

bool is_ordered(const ptx_instruction *instruction)
{
    ptx_opcode opcode = instruction->opcode;
    return ptx_opcode_traits(opcode) != PTX_PURE && !is_weak_read(instruction) &&
           opcode != PTX_OP_TEX && opcode != PTX_OP_TLD4;
}

static bool belongs_to_call(const ptx_instruction *instruction)
{
    const ptx_operand *address = &instruction->operands[1];
    if (instruction->modifiers.space != PTX_SPACE_PARAM || instruction->opcode == PTX_OP_CVTA ||
        instruction->opcode == PTX_OP_ISSPACEP)
        return false;
    return instruction->opcode != PTX_OP_LD ||
           (address->base == PTX_OPERAND_VARIABLE && !address->variable->is_parameter);
}

bool suits_stretch(const ptx_instruction *instruction)
{
    guard_access access;
    return simple_access(instruction, &access) && !instruction->guard &&
           !belongs_to_call(instruction) &&
           access.address.bits + MOST_OFFSET < 2 * (uint64_t)MOST_OFFSET;
}

/* What involves other threads, or belongs to a call, is not written twice. */
static bool ends_stretch(const planner *p, uint32_t at)
{
    const ptx_instruction *instruction = &p->code[at];
    return ptx_opcode_traits(instruction->opcode) & (PTX_JUMPS | PTX_COLLECTIVE) ||
           instruction->opcode == PTX_OP_PRAGMA || belongs_to_call(instruction) ||
           (p->found->checks[at] && !suits_stretch(instruction));
}

static bool is_movable_arithmetic(const ptx_instruction *instruction)
{
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == PTX_OPERAND_SPECIAL &&
            instruction->operands[i].special > PTX_SPECIAL_LANEID)
            return false;
    return ptx_opcode_traits(instruction->opcode) == PTX_PURE &&
           !(instruction->modifiers.flags & PTX_FLAG_CC) &&
           ptx_type_class(instruction->modifiers.types[0]) != PTX_CLASS_FLOAT;
}

static void test_staying(void *context, uint32_t reg, bool written)
{
    planner *p = context;
    p->clashes |= p->marks[reg].stay_written == p->stretch_count ||
                  (written && p->marks[reg].stay_read == p->stretch_count);
}

static void mark_staying(void *context, uint32_t reg, bool written)
{
    planner *p = context;
    *(written ? &p->marks[reg].stay_written : &p->marks[reg].stay_read) = p->stretch_count;
}

static void test_moving(void *context, uint32_t reg, bool written)
{
    planner *p = context;
    p->clashes |= p->marks[reg].move_written == p->stretch_count ||
                  (written && p->marks[reg].move_read == p->stretch_count);
}

static void mark_moving(void *context, uint32_t reg, bool written)
{
    planner *p = context;
    *(written ? &p->marks[reg].move_written : &p->marks[reg].move_read) = p->stretch_count;
}

static bool clashes(planner *p, const ptx_instruction *instruction, ptx_register_visitor *test)
{
    p->clashes = false;
    ptx_visit_registers(instruction, test, p);
    return p->clashes;
}

/* Visits the registers that the test of an access reads. */
static void visit_tested(planner *p, const ptx_instruction *instruction,
                         ptx_register_visitor *visit)
{
    guard_access access;
    simple_access(instruction, &access);
    if (access.address.base == PTX_OPERAND_REGISTER)
        visit(p, access.address.index, false);
}

guard_span span_of(const guard_access *access)
{
    int64_t low = access->address.offset;
    return (guard_span){*access, .low = low, .high = low + access_size(access),
                        .writes = access->action != GUARD_READ};
}

/* The alignment of the wider of the two must settle that of the other. */
bool span_takes(guard_span *span, const guard_access *access)
{
    const ptx_operand *a = &access->address, *b = &span->widest.address;
    if (access->space != span->widest.space || a->base != b->base ||
        (a->base == PTX_OPERAND_REGISTER ? a->index != b->index : a->variable != b->variable) ||
        (a->bits - b->bits) % smaller(access->alignment, span->widest.alignment))
        return false;
    guard_span added = span_of(access);
    span->low = added.low < span->low ? added.low : span->low;
    span->high = added.high > span->high ? added.high : span->high;
    span->writes |= added.writes;
    if (access->alignment > span->widest.alignment)
        span->widest = *access;
    return true;
}

/* False if its address is not known in time, or the stretch has no room for it. */
static bool add_access(planner *p, stretch *s, uint32_t at)
{
    const ptx_instruction *instruction = &p->code[at];
    guard_access access;
    simple_access(instruction, &access);
    p->clashes = false;
    visit_tested(p, instruction, test_staying);
    if (p->clashes)
        return false;
    for (guard_span *span = s->spans; span < s->spans + s->span_count; span++)
        if (span->is_tested == p->is_tested[at] && span_takes(span, &access))
            return true;
    if (s->span_count == STRETCH_MOST_SPANS)
        return false;
    guard_span *added = &s->spans[s->span_count++];
    *added = span_of(&access);
    added->is_tested = p->is_tested[at];
    return true;
}

/* What the search for a stretch's accesses has passed. */
typedef struct search {
    uint32_t ordered_end; /* 1 + the last instruction that no read may pass */
    uint32_t words;
    bool has_skipped; /* an access, so the prefix can grow no more */
} search;

/* Adds the access if it can, and gives false if the search must stop. */
static bool consider_access(planner *p, stretch *s, search *seen, uint32_t at)
{
    const ptx_instruction *instruction = &p->code[at];
    bool is_free = is_weak_read(instruction) && !clashes(p, instruction, test_staying);
    uint32_t prefix_end = is_free ? seen->ordered_end : at + 1;
    bool grows = prefix_end > s->prefix_end;
    if (grows && (seen->has_skipped || prefix_end > s->end + MOST_PREFIX_GAP))
        return is_weak_read(instruction);
    if (!add_access(p, s, at))
        return is_weak_read(instruction);
    p->placements[at] = PLACED_WITHIN;
    s->prefix_end = (uint32_t)larger(s->prefix_end, prefix_end);
    s->end = at + 1;
    s->checks.instructions[s->checks.count] = instruction;
    simple_access(instruction, &s->checks.accesses[s->checks.count++]);
    const ptx_modifiers *how = &instruction->modifiers;
    seen->words += (uint32_t)divide_up(ptx_type_size(how->types[0]), 4) * how->vector;
    return seen->words < MOST_WORDS;
}

/* Marks the accesses that join as PLACED_WITHIN, and what could move up as PLACED_BEFORE. Gives the
 * end of what it has looked at. */
static uint32_t find_accesses(planner *p, stretch *s, uint32_t limit)
{
    search seen = {.ordered_end = s->first};
    uint32_t at = s->first;
    for (; at < limit && at < s->end + MOST_GAP; at++) {
        const ptx_instruction *instruction = &p->code[at];
        if (p->placements[at] == PLACED_ALREADY)
            continue;
        if (ends_stretch(p, at) || (seen.has_skipped && is_ordered(instruction)))
            break;
        if (p->found->checks[at]) {
            if (!consider_access(p, s, &seen, at))
                return at + 1;
            seen.has_skipped |= p->placements[at] != PLACED_WITHIN;
        } else if (is_movable_arithmetic(instruction) ||
                   (is_weak_read(instruction) && seen.ordered_end == s->first)) {
            if (!clashes(p, instruction, test_staying))
                p->placements[at] = PLACED_BEFORE;
        }
        if (p->placements[at] != PLACED_BEFORE)
            ptx_visit_registers(instruction, mark_staying, p);
        if (is_ordered(instruction))
            seen.ordered_end = at + 1;
    }
    return at;
}

/* Of what could move up, only what the accesses need does, and what must stay ahead of that. */
static void settle(planner *p, const stretch *s, uint32_t seen_end)
{
    for (uint32_t at = seen_end; at-- > s->first;) {
        const ptx_instruction *instruction = &p->code[at];
        placement *place = &p->placements[at];
        bool is_access = *place == PLACED_WITHIN;
        if (*place == PLACED_BEFORE && !clashes(p, instruction, test_moving))
            *place = PLACED_LATER;
        if (*place == PLACED_BEFORE || (is_access && at >= s->prefix_end))
            ptx_visit_registers(instruction, mark_moving, p);
        else if (is_access)
            visit_tested(p, instruction, mark_moving);
        else if (*place == PLACED_LATER && at < s->prefix_end)
            *place = PLACED_WITHIN;
    }
}

/* The one instruction that writes a register, if it always does. */
static const ptx_instruction *sole_definition(const planner *p, const ptx_operand *operand)
{
    if ((operand->kind == PTX_OPERAND_ADDRESS ? operand->base : operand->kind) !=
        PTX_OPERAND_REGISTER)
        return NULL;
    const register_marks *marks = &p->marks[operand->index];
    return marks->definitions == 1 && !marks->definition->guard ? marks->definition : NULL;
}

/* Not what a call returns, which may have a parameter's region and yet lie anywhere in it. */
static bool holds_param(const planner *p, const ptx_operand *operand)
{
    const ptx_instruction *source = sole_definition(p, operand);
    if (source && source->opcode == PTX_OP_CVTA && source->modifiers.space == PTX_SPACE_GLOBAL)
        source = sole_definition(p, &source->operands[1]);
    return source && source->opcode == PTX_OP_LD && !belongs_to_call(source) &&
           trace_operand(p->found, operand).origin == ORIGIN_PARAM;
}

/* If `product` is a 32-bit register times a number, gives the instruction that reads it. */
static const ptx_instruction *find_scaling(const planner *p, const ptx_instruction *product,
                                           uint64_t *scale)
{
    if (!product || product->operand_count < 3 ||
        product->operands[2].kind != PTX_OPERAND_IMMEDIATE)
        return NULL;
    *scale = product->operands[2].bits;
    if (product->opcode == PTX_OP_SHL && *scale < 16) {
        *scale = (uint64_t)1 << *scale;
        product = sole_definition(p, &product->operands[1]);
        if (!product || product->opcode != PTX_OP_CVT || product->modifiers.flags ||
            product->modifiers.rounding || ptx_type_bits(product->modifiers.types[0]) != 64)
            return NULL;
    } else if (product->modifiers.mode != PTX_MODE_WIDE) {
        return NULL;
    }
    const ptx_operand *index = &product->operands[1];
    bool is_narrow = index->kind == PTX_OPERAND_REGISTER && ptx_type_bits(index->type) == 32 &&
                     ptx_type_bits(p->found->function->registers[index->index].type) == 32;
    return is_narrow && *scale - 1 < UINT16_MAX ? product : NULL;
}

static void test_rewritten(void *context, uint32_t reg, bool written)
{
    planner *p = context;
    p->clashes |= written && reg == p->at->operands[1].index;
}

/* Whether the index that `scaling` read still has that value at the stretch's test. */
static bool index_lasts(planner *p, const stretch *s, const ptx_instruction *scaling)
{
    uint32_t from = (uint32_t)(scaling - p->code), block = p->flow.block_of[s->first];
    uint32_t end = p->flow.blocks[block].end;
    if (p->flow.block_of[from] != block || from >= s->end || end - from > 4 * MOST_GAP)
        return false;
    p->at = scaling;
    p->clashes = false;
    for (uint32_t at = from + 1; at < end; at++)
        if (at < s->end || p->placements[at] != PLACED_LATER)
            ptx_visit_registers(&p->code[at], test_rewritten, p);
    return !p->clashes;
}

/* Recognises `parameter[index]`. */
static void find_index(planner *p, const stretch *s, guard_span *span)
{
    const ptx_instruction *sum = sole_definition(p, &span->widest.address), *product = sum;
    if (!sum || span->widest.space > PTX_SPACE_GLOBAL ||
        (sum->opcode != PTX_OP_ADD && sum->opcode != PTX_OP_MAD))
        return;
    const ptx_operand *base = &sum->operands[sum->operand_count - 1];
    if (sum->opcode == PTX_OP_ADD) {
        bool is_first = holds_param(p, &sum->operands[1]);
        base = &sum->operands[2 - is_first];
        product = sole_definition(p, &sum->operands[1 + is_first]);
        if (product && product->opcode == PTX_OP_MAD)
            return;
    }
    uint64_t scale;
    const ptx_instruction *scaling = find_scaling(p, product, &scale);
    if (scaling && holds_param(p, base) && scale % span->widest.alignment == 0 && scaling <= sum &&
        sum < p->code + s->end &&
        trace_operand(p->found, &span->widest.address).origin == ORIGIN_PARAM &&
        index_lasts(p, s, scaling)) {
        span->index = &scaling->operands[1];
        span->scale = (uint32_t)scale;
        span->is_signed = scaling->modifiers.types[scaling->opcode == PTX_OP_CVT] == PTX_TYPE_S32;
    }
}

stretch plan_stretch(planner *p, uint32_t first, uint32_t limit)
{
    stretch s = {first, .end = first + 1, .prefix_end = first};
    p->stretch_count++;
    settle(p, &s, find_accesses(p, &s, limit));
    for (uint32_t i = 0; i < s.span_count && p->found->function->kind == PTX_FUNCTION_KERNEL; i++)
        find_index(p, &s, &s.spans[i]);
    return s;
}
