/* How many registers a twin must keep across a call of the examiner.
 *
 * A value is taken to be in use from the first instruction that mentions it to the last, and to the
 * end of any loop that it is carried into. Values that are the same for the whole block, such as a
 * parameter or `blockIdx.x * n`, are not counted: the assembler keeps those elsewhere. */
#include "base/numbers.h"
#include "ptx/guard/writer.h"

#define SPARE_REGISTERS 4 /* for the parts of a test that the assembler hoists out of its loop */

typedef struct lifetime {
    uint32_t first, last; /* instructions, counted from 1 */
    bool varies;
} lifetime;

typedef struct gauge {
    lifetime *lives; /* by register */
    uint32_t at;     /* the instruction, counted from 1 */
    bool varies;     /* its result */
} gauge;

static void note_mention(void *context, uint32_t reg, bool written)
{
    gauge *g = context;
    lifetime *life = &g->lives[reg];
    if (written)
        life->varies = g->varies || life->first;
    else
        g->varies |= life->varies;
    life->first = life->first ? life->first : g->at;
    life->last = g->at;
}

static bool varies_by_itself(const ptx_instruction *instruction)
{
    ptx_space space = instruction->modifiers.space;
    if (instruction->opcode == PTX_OP_LD)
        return space != PTX_SPACE_PARAM;
    bool varies = ptx_opcode_traits(instruction->opcode) != PTX_PURE;
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const ptx_operand *operand = &instruction->operands[i];
        varies |= operand->kind == PTX_OPERAND_SPECIAL && operand->special == PTX_SPECIAL_TID;
    }
    return varies;
}

/* The end of its life, with the loops that start during it. `next_loop` gives the first instruction
 * from a given one on that starts a loop. */
static uint32_t carried_to(const lifetime *life, const uint32_t *next_loop,
                           const uint32_t *loop_ends)
{
    uint32_t last = life->last;
    for (uint32_t loop = next_loop[life->first]; loop < life->last;
         loop = next_loop[loop_ends[loop]])
        last = (uint32_t)larger(last, loop_ends[loop]);
    return last;
}

uint32_t guard_kept_registers(const guard_writer *w, const uint32_t *loop_ends,
                              const bool *is_tested)
{
    const trace *found = w->found;
    arena *memory = &w->twin->memory;
    const ptx_function *function = found->function;
    uint32_t count = function->instruction_count, most = 0;
    gauge g = {.lives = ARENA_NEW(memory, lifetime, function->register_count + 1)};
    uint32_t *next_loop = ARENA_NEW(memory, uint32_t, count + 1);
    int32_t *changes = ARENA_NEW(memory, int32_t, count + 1);
    if (!g.lives || !next_loop || !changes)
        return UINT32_MAX;
    next_loop[count] = count;
    for (uint32_t i = count; i--;)
        next_loop[i] = loop_ends[i] ? i : next_loop[i + 1];
    for (g.at = 1; g.at <= count; g.at++) {
        g.varies = varies_by_itself(&function->instructions[g.at - 1]);
        ptx_visit_registers(&function->instructions[g.at - 1], note_mention, &g);
    }
    for (uint32_t reg = 0; reg < function->register_count; reg++) {
        const lifetime *life = &g.lives[reg];
        int32_t words = (int32_t)divide_up(ptx_type_bits(function->registers[reg].type), 32);
        const register_use *loaded = w->uses[reg].loaded;
        words += found->shadowed[reg] && !(loaded && loaded->needs_no_region) ? 4 : 0;
        if (life->varies && life->first < life->last) {
            changes[life->first] += words;
            changes[carried_to(life, next_loop, loop_ends) - 1] -= words;
        }
    }
    for (uint32_t i = 0, live = 0; i < count; i++) {
        live += (uint32_t)changes[i];
        if (found->checks[i])
            most = (uint32_t)larger(most, live + (is_tested[i] ? 0 : SPARE_REGISTERS));
    }
    return most;
}
