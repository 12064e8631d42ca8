#include "ptx/guard/linear.h"

#define MOST_STEP (1 << 20) /* and the most of any offset, so that no product overflows */
#define MOST_TIMES 16

static uint32_t number_of(const loop_walk *l)
{
    return l->block->first + 1;
}

static bool changes(const loop_walk *l, uint32_t reg)
{
    return l->values[reg].loop == number_of(l) && !l->values[reg].is_fixed;
}

bool walk_is_invariant(const loop_walk *l, const ptx_operand *operand)
{
    return operand->kind == PTX_OPERAND_IMMEDIATE ||
           (operand->kind == PTX_OPERAND_REGISTER && !changes(l, operand->index));
}

static void note_changing(void *context, uint32_t reg, bool written)
{
    const loop_walk *l = context;
    if (written)
        l->values[reg] = (linear){.loop = number_of(l), .is_carried = changes(l, reg)};
}

static void note_order(void *context, uint32_t reg, bool written)
{
    linear *value = &((const loop_walk *)context)->values[reg];
    value->is_renewed |= written;
    value->is_carried |= !value->is_renewed;
}

static bool is_plain_arithmetic(const ptx_instruction *instruction)
{
    const ptx_modifiers *how = &instruction->modifiers;
    return !instruction->guard && !how->flags && ptx_type_bits(how->types[0]) >= 32 &&
           ptx_type_class(how->types[0]) != PTX_CLASS_FLOAT &&
           instruction->operands[0].kind == PTX_OPERAND_REGISTER;
}

/* The compiler often leaves the scaling of an index in a loop, for the assembler to move out. */
static bool scales_invariant(const loop_walk *l, const ptx_instruction *instruction)
{
    const ptx_operand *operands = instruction->operands;
    return (instruction->opcode == PTX_OP_SHL || instruction->opcode == PTX_OP_MUL) &&
           is_plain_arithmetic(instruction) && walk_is_invariant(l, &operands[1]) &&
           walk_is_invariant(l, &operands[2]) && !l->p->found->shadowed[operands[0].index];
}

bool walk_is_fixed(const loop_walk *l, const ptx_instruction *instruction)
{
    return scales_invariant(l, instruction) && l->values[instruction->operands[0].index].is_fixed;
}

loop_walk walk_start(const planner *p, const ptx_block *block, linear *values)
{
    loop_walk l = {p, block, .values = values};
    for (uint32_t at = block->first; at < block->end; at++)
        ptx_visit_registers(&p->code[at], note_changing, &l);
    for (const ptx_instruction *at = p->code + block->first; at < p->code + block->end; at++) {
        if (scales_invariant(&l, at))
            values[at->operands[0].index].is_fixed = !values[at->operands[0].index].is_carried;
        ptx_visit_registers(at, note_order, &l);
    }
    return l;
}

linear walk_value(const loop_walk *l, uint32_t reg)
{
    bool is_new = changes(l, reg) && l->values[reg].is_written;
    return is_new ? l->values[reg] : (linear){.is_known = true, .root = reg};
}

/* A `mov.b64` may read a float register, which the arithmetic of a test could not name. */
static linear value_of(const loop_walk *l, const ptx_operand *operand)
{
    const ptx_register *registers = l->p->found->function->registers;
    bool is_integer = operand->kind == PTX_OPERAND_REGISTER &&
                      ptx_type_class(registers[operand->index].type) != PTX_CLASS_FLOAT;
    return is_integer ? walk_value(l, operand->index) : (linear){0};
}

static linear moved(linear value, uint64_t number)
{
    value.offset = (int64_t)((uint64_t)value.offset + number);
    value.is_known &= value.offset > -MOST_STEP && value.offset < MOST_STEP;
    return value;
}

static linear plus(const loop_walk *l, linear value, const ptx_operand *term)
{
    if (term->kind == PTX_OPERAND_IMMEDIATE)
        return moved(value,
                     ptx_type_bits(term->type) == 32 ? (uint64_t)(int32_t)term->bits : term->bits);
    if (value.root == NO_ROOT) {
        linear sum = value_of(l, term);
        sum.is_known &= value.is_known && !sum.slot.load;
        sum.slot = value.slot;
        return moved(sum, (uint64_t)value.offset);
    }
    value.is_known &= walk_is_invariant(l, term) && value.times < MOST_TIMES &&
                      (!value.addend || value.addend->index == term->index);
    value.addend = term;
    value.times++;
    return value;
}

static linear loaded_by(const loop_walk *l, const ptx_instruction *load)
{
    const ptx_operand *result = load->operands, *address = &load->operands[1];
    if (load->guard || result->kind != PTX_OPERAND_REGISTER ||
        l->values[result->index].is_carried || load->modifiers.space != PTX_SPACE_GLOBAL ||
        ptx_type_bits(load->modifiers.types[0]) != 64 || address->base != PTX_OPERAND_REGISTER ||
        ptx_type_bits(address->type) != 64)
        return (linear){0};
    linear place = moved(walk_value(l, address->index), address->bits);
    return (linear){.is_known = place.is_known && !place.addend && !place.slot.load,
                    .root = NO_ROOT,
                    .slot = {load, place.root, place.offset}};
}

static linear result_of(const loop_walk *l, const ptx_instruction *instruction)
{
    const ptx_operand *operands = instruction->operands;
    ptx_opcode opcode = instruction->opcode;
    if (opcode == PTX_OP_LD)
        return loaded_by(l, instruction);
    if (opcode == PTX_OP_CVTA && instruction->modifiers.space == PTX_SPACE_GLOBAL &&
        !instruction->guard && value_of(l, &operands[1]).slot.load)
        return value_of(l, &operands[1]);
    if ((opcode != PTX_OP_MOV && opcode != PTX_OP_ADD) || !is_plain_arithmetic(instruction))
        return (linear){0};
    if (opcode == PTX_OP_MOV)
        return value_of(l, &operands[1]);
    bool swaps = value_of(l, &operands[2]).slot.load ||
                 (walk_is_invariant(l, &operands[1]) && operands[2].kind == PTX_OPERAND_REGISTER);
    return plus(l, value_of(l, &operands[1 + swaps]), &operands[2 - swaps]);
}

static void forget(void *context, uint32_t reg, bool written)
{
    loop_walk *l = context;
    if (written && changes(l, reg))
        l->values[reg] = (linear){.loop = number_of(l), .is_written = true};
}

static void note_rewritten_predicate(void *context, uint32_t reg, bool written)
{
    loop_walk *l = context;
    if (written && l->comparison && reg == l->comparison->operands[0].index)
        l->comparison = NULL;
}

void walk_over(loop_walk *l, const ptx_instruction *instruction)
{
    const ptx_operand *operands = instruction->operands;
    const ptx_operand *predicate = l->p->code[l->block->end - 1].guard;
    linear result = result_of(l, instruction);
    ptx_visit_registers(instruction, note_rewritten_predicate, l);
    if (instruction->opcode == PTX_OP_SETP && operands[0].kind == PTX_OPERAND_REGISTER &&
        operands[0].index == predicate->index) {
        l->comparison = instruction;
        l->sides[0] = value_of(l, &operands[1]);
        l->sides[1] = value_of(l, &operands[2]);
    }
    ptx_visit_registers(instruction, forget, l);
    if (result.is_known && operands[0].kind == PTX_OPERAND_REGISTER) {
        result.loop = number_of(l);
        result.is_written = true;
        l->values[operands[0].index] = result;
    }
}

linear walk_step(const loop_walk *l, uint32_t reg)
{
    linear step = walk_value(l, reg);
    step.is_known &= step.root == reg && !step.slot.load;
    return step;
}
