/* Writing a function's body with its checks. Each stretch (stretch.h) is written twice:
 *
 *         the arithmetic that its addresses need, moved up
 *         one test of all its accesses; if that fails, go to `careful`
 *         the stretch as it was
 *     join:
 *         ...
 *     careful: have the examiner check each access, and record any fault
 *         the stretch without its bad accesses; go to `join`
 *
 * So correct code pays one test for all the offsets from a register, and its loads still overlap.
 *
 * The assembler fuses a multiply into an addition only within a block (contraction.h). Where a test
 * comes between them, the multiply is written again beside the addition, fusable or not as it is in
 * the plain kernel, which keeps their results equal.
 */
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "ptx/guard/columns.h"
#include "ptx/guard/contraction.h"
#include "ptx/guard/loops.h"

typedef struct register_notes {
    uint32_t definitions;
    uint32_t written_at, written_in; /* the count of instructions written, and the block, by then */
} register_notes;

typedef struct body_writer {
    guard_writer *w;
    const ptx_instruction *code;
    const bool *checks;
    planner plan;
    struct linear *loop_values;
    ptx_contraction fusion;
    bool *dictates;       /* by block: it is not left to the assembler to settle contests */
    uint32_t *loop_ends;  /* by instruction: 1 + the last branch back to it, or 0 */
    uint32_t looping_to;  /* the end of the loops that are open */
    uint32_t tested_loop; /* the label behind the test of the loop that is being written, or 0 */
    register_notes *notes;
    uint32_t written;
} body_writer;

/* The instruction that a branch goes back to, or UINT32_MAX. */
static uint32_t loop_start(const body_writer *b, uint32_t at)
{
    if (b->code[at].opcode != PTX_OP_BRA)
        return UINT32_MAX;
    uint32_t target = b->w->function->labels[b->code[at].operands[0].index].instruction;
    return target <= at ? target : UINT32_MAX;
}

static void note_use(void *context, uint32_t reg, bool written)
{
    body_writer *b = context;
    b->notes[reg].definitions += written;
    b->w->uses[reg].is_read |= !written;
}

/* Finds the loops, and the blocks in which an access comes within the life of a contested product.
 */
static void survey(body_writer *b, uint32_t count)
{
    for (uint32_t i = 0, contested_until = 0, cut_until = 0; i < count; i++) {
        const ptx_instruction *at = &b->code[i];
        ptx_visit_registers(at, note_use, b);
        if (loop_start(b, i) != UINT32_MAX)
            b->loop_ends[loop_start(b, i)] = i + 1;
        const ptx_product *product =
            at->operand_count ? ptx_product_of(&b->fusion, &at->operands[0]) : NULL;
        if (product && product->definition == at && product->is_contested)
            contested_until = (uint32_t)larger(contested_until, product->last_use);
        if (i < contested_until && (b->checks[i] || b->w->twin->global_count))
            cut_until = contested_until + 1;
        if (i < cut_until)
            b->dictates[b->plan.flow.block_of[i]] = true;
    }
}

static void note_written(void *context, uint32_t reg, bool written)
{
    body_writer *b = context;
    if (written) {
        b->notes[reg].written_at = b->written;
        b->notes[reg].written_in = b->w->blocks;
    }
}

static void note_instruction(body_writer *b, const ptx_instruction *instruction)
{
    b->written++;
    ptx_visit_registers(instruction, note_written, b);
}

/* Writes a product again, unless a factor has changed. If `rounded`, it cannot be fused. */
static void renew(body_writer *b, const ptx_product *product, bool rounded)
{
    ptx_instruction copy = *product->definition;
    register_notes *notes = &b->notes[copy.operands[0].index];
    for (uint32_t k = 1; k < copy.operand_count; k++)
        if (copy.operands[k].kind == PTX_OPERAND_REGISTER &&
            b->notes[copy.operands[k].index].written_at > notes->written_at &&
            b->notes[copy.operands[k].index].definitions > 1)
            return;
    char mnemonic[32];
    snprintf(mnemonic, sizeof mnemonic, "mul.rn%s", copy.mnemonic + strlen("mul"));
    if (copy.opcode != PTX_OP_MUL)
        renew(b, ptx_product_of(&b->fusion, &copy.operands[1]), rounded);
    else if (rounded)
        copy.mnemonic = mnemonic;
    guard_write_instruction(b->w, &copy);
    notes->written_in = b->w->blocks;
}

/* A constant is no fixed factor in the twin, which loads it from global memory. */
static void renew_products(body_writer *b, const ptx_instruction *addition)
{
    size_t at = (size_t)(addition - b->code);
    for (uint32_t i = 1; i < 3; i++) {
        const ptx_product *product = ptx_product_of(&b->fusion, &addition->operands[i]);
        if (!product)
            continue;
        bool is_cut = b->notes[addition->operands[i].index].written_in != b->w->blocks ||
                      product != product->root || product->root->has_fixed_factor;
        if (product->root->is_contested ? b->dictates[b->plan.flow.block_of[at]] : is_cut)
            renew(b, product, b->fusion.fused[at] != i);
    }
}

static void write_plainly(body_writer *b, const ptx_instruction *instruction)
{
    if (ptx_may_fuse(instruction))
        renew_products(b, instruction);
    guard_write_instruction(b->w, instruction);
    note_instruction(b, instruction);
}

/* The shadows of what follows the prefix are written once, after the join. */
static void write_quickly(body_writer *b, const stretch *s)
{
    for (uint32_t i = s->first; i < s->end; i++) {
        if (b->plan.placements[i] != PLACED_WITHIN)
            continue;
        if (i < s->prefix_end) {
            write_plainly(b, &b->code[i]);
        } else {
            guard_write_redirected(b->w, "", &b->code[i]);
            note_instruction(b, &b->code[i]);
        }
    }
}

static void write_masked(body_writer *b, const stretch *s)
{
    for (uint32_t i = s->first, index = 0; i < s->end; i++) {
        const ptx_instruction *instruction = &b->code[i];
        if (b->plan.placements[i] != PLACED_WITHIN)
            continue;
        if (!b->checks[i]) {
            write_plainly(b, instruction);
            continue;
        }
        guard_write_masked(b->w, &s->checks, index++);
        if (i < s->prefix_end)
            guard_write_shadows(b->w, instruction);
        note_instruction(b, instruction);
    }
}

/* A thread that is still there after its careful checks has no bad write to drop. */
static bool needs_masks(const guard_writer *w, const check_list *list)
{
    bool reads = false;
    for (uint32_t i = 0; i < list->count; i++)
        reads |= list->accesses[i].action == GUARD_READ;
    return reads || guard_goes_on(w);
}

static void write_both_ways(body_writer *b, stretch *s)
{
    guard_writer *w = b->w;
    uint32_t careful = ++w->labels, join = ++w->labels;
    bool masks = needs_masks(w, &s->checks);
    guard_write_test(w, s->spans, s->span_count, careful);
    if (masks)
        write_quickly(b, s);
    guard_place(w, join);
    text *body = guard_go_cold(w, careful);
    guard_check_carefully(w, &s->checks, true);
    if (masks)
        write_masked(b, s);
    guard_branch(w, "", join);
    w->out = body;
    if (!masks)
        write_quickly(b, s);
}

static void write_stretch(body_writer *b, uint32_t first, uint32_t limit)
{
    stretch s = plan_stretch(&b->plan, first, limit);
    for (uint32_t i = s.first; i < s.end; i++)
        if (b->plan.placements[i] == PLACED_BEFORE)
            write_plainly(b, &b->code[i]);
    write_both_ways(b, &s);
    for (uint32_t i = s.first; i < s.end; i++) {
        placement *place = &b->plan.placements[i];
        if (*place == PLACED_WITHIN && i >= s.prefix_end)
            guard_write_shadows(b->w, &b->code[i]);
        if (*place != PLACED_LATER)
            *place = PLACED_ALREADY;
    }
}

static bool is_stepped(const body_writer *b, const ptx_operand *operand, uint32_t first,
                       uint32_t end)
{
    for (const ptx_instruction *at = b->code + first; at < b->code + end; at++) {
        bool steps = at->opcode == PTX_OP_ADD || at->opcode == PTX_OP_SUB ||
                     at->opcode == PTX_OP_SHL || at->opcode == PTX_OP_SHR;
        if (steps && operand->kind == PTX_OPERAND_REGISTER &&
            at->operands[0].index == operand->index)
            return true;
    }
    return false;
}

static bool uses_atomic_result(const body_writer *b, const ptx_instruction *instruction)
{
    const ptx_operand *result = instruction->operands;
    return instruction->opcode == PTX_OP_ATOM && result->kind == PTX_OPERAND_REGISTER &&
           b->w->uses[result->index].is_read;
}

/* An innermost loop that counts in 32 bits, and waits for no one, ends soon enough by itself. */
static bool needs_poll(const body_writer *b, uint32_t first, uint32_t end)
{
    bool counts = false;
    for (uint32_t i = first; i < end; i++) {
        const ptx_instruction *at = &b->code[i];
        ptx_type type = at->modifiers.types[0];
        if (loop_start(b, i) != UINT32_MAX || at->modifiers.order > PTX_ORDER_WEAK ||
            uses_atomic_result(b, at) || at->opcode == PTX_OP_CALL || is_named(at, "mbarrier"))
            return true;
        if (!counts && at->opcode == PTX_OP_SETP && (type == PTX_TYPE_S32 || type == PTX_TYPE_U32))
            counts = is_stepped(b, &at->operands[1], first, end) ||
                     is_stepped(b, &at->operands[2], first, end);
    }
    return !counts;
}

static void write_branch_back(body_writer *b, uint32_t at)
{
    const ptx_operand *guard = b->code[at].guard;
    if (needs_poll(b, loop_start(b, at), at))
        guard_write_poll(b->w);
    if (!b->tested_loop) {
        write_plainly(b, &b->code[at]);
        return;
    }
    guard_emit(b->w, "mov.pred $p, %s;", guard_name(b->w, guard));
    guard_branch(b->w, guard->negated ? "@!$p" : "@$p", b->tested_loop);
    b->tested_loop = 0;
}

static void open_loop(body_writer *b, uint32_t first)
{
    const ptx_flow *flow = &b->plan.flow;
    b->looping_to = (uint32_t)larger(b->looping_to, b->loop_ends[first]);
    if (guard_test_loop(b->w, &b->plan, b->loop_values, &flow->blocks[flow->block_of[first]])) {
        b->tested_loop = ++b->w->labels;
        guard_place(b->w, b->tested_loop);
    }
}

/* No label lies before `limit`. */
static void write_at(body_writer *b, uint32_t at, uint32_t limit)
{
    const ptx_instruction *instruction = &b->code[at];
    if (b->loop_ends[at])
        open_loop(b, at);
    b->w->is_in_loop = at < b->looping_to;
    if (b->plan.placements[at] == PLACED_ALREADY)
        return;
    if (b->checks[at] && suits_stretch(instruction)) {
        write_stretch(b, at, limit);
    } else if (b->checks[at]) {
        guard_write_alone(b->w, instruction);
        note_instruction(b, instruction);
    } else if (loop_start(b, at) != UINT32_MAX) {
        write_branch_back(b, at);
    } else {
        write_plainly(b, instruction);
    }
}

static bool start(body_writer *b, guard_writer *w)
{
    arena *memory = &w->twin->memory;
    const ptx_function *function = w->found->function;
    uint32_t count = function->instruction_count;
    *b = (body_writer){w,
                       function->instructions,
                       w->found->checks,
                       .loop_values = loop_values_create(function, memory),
                       .dictates = ARENA_NEW(memory, bool, count + 1),
                       .loop_ends = ARENA_NEW(memory, uint32_t, count + 1),
                       .notes = ARENA_NEW(memory, register_notes, function->register_count + 1)};
    w->uses = ARENA_NEW(memory, register_use, function->register_count + 1);
    return w->uses && b->loop_values && b->dictates && b->loop_ends && b->notes &&
           planner_start(&b->plan, w->found, memory) &&
           ptx_contraction_build(function, &b->plan.flow, memory, &b->fusion);
}

bool guard_write_body(guard_writer *w)
{
    const ptx_function *function = w->function;
    uint32_t count = function->instruction_count;
    body_writer b;
    if (!start(&b, w) || !guard_survey_shadows(w, &b.plan.flow))
        return false;
    survey(&b, count);
    columns_survey_registers(w);
    if (!guard_survey_loops(w, b.loop_ends))
        return false;
    w->out = &w->opening;
    guard_write_registers(w);
    w->out = &w->body;
    const ptx_label *label = function->labels, *last = label + function->label_count;
    for (uint32_t at = 0; at <= count; at++) {
        for (; label < last && label->instruction == at; label++)
            text_format(w->out, "%s:\n", label->name);
        if (at < count)
            write_at(&b, at, label < last ? label->instruction : count);
    }
    guard_emit(w, function->no_return ? "exit;" : "ret;");
    w->out = &w->opening;
    if (w->frame_size)
        guard_emit(w, ".local .align 8 .b8 " GUARD_FRAME "[%u];", w->frame_size);
    w->kept_registers = guard_kept_registers(w, b.loop_ends, b.plan.is_tested);
    return w->kept_registers != UINT32_MAX && !w->opening.failed && !w->body.failed &&
           !w->cold.failed;
}
