/* Giving each pointer its region while the twin runs.
 *
 * Most addresses come from one parameter or variable, whose region is at hand. A register whose
 * origin varies, as `p` does in `p = flip ? a : b`, has a *shadow*: three more registers, which
 * get the region whenever it gets a value. A pointer that is loaded from memory has its region
 * looked up where it is loaded (table.c). */
#include <inttypes.h>
#include <stdio.h>

#include "base/list.h"
#include "ptx/guard/writer.h"

static const char *const fields[] = {"start", "end", "owner"};

static phrase shadow_of(uint32_t reg)
{
    phrase stem;
    snprintf(stem.text, sizeof stem.text, "s%u", reg);
    return stem;
}

void guard_load_address(guard_writer *w, const char *to, const ptx_variable *variable)
{
    uint32_t index = guard_global_index(w->twin, variable);
    if (index < w->twin->global_count)
        guard_emit(w, "ld.const.u64 $%s, [" GUARD_LINKS "+%zu];", to, index * sizeof(uint64_t));
    else
        guard_emit(w, "mov.u64 $%s, %s;", to, variable->name);
}

void guard_make_generic(guard_writer *w, const char *reg, ptx_space space)
{
    if (space_in_twin(space) > PTX_SPACE_GLOBAL)
        guard_emit(w, "cvta.%s.u64 $%s, $%s;", ptx_space_name(space), reg, reg);
}

void guard_load_variable_region(guard_writer *w, const ptx_variable *variable, bool generic)
{
    guard_load_address(w, "r_start", variable);
    if (generic)
        guard_make_generic(w, "r_start", variable->space);
    if (variable->size) {
        guard_emit(w, "add.s64 $r_end, $r_start, %" PRIu64 ";", variable->size);
    } else {
        guard_emit(w, "mov.u32 $n, %%dynamic_smem_size;");
        guard_emit(w, "mad.wide.u32 $r_end, $n, 1, $r_start;");
    }
    guard_emit(w, "mov.u64 $r_owner, %u;", GUARD_FIRST_VARIABLE + variable->index);
}

static void copy_region(guard_writer *w, const char *to, const char *from)
{
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        guard_emit(w, "mov.u64 $%s_%s, $%s_%s;", to, fields[i], from, fields[i]);
}

static void set_open(guard_writer *w, const char *stem)
{
    const uint64_t values[] = {GUARD_OPEN.start, GUARD_OPEN.end, GUARD_OPEN.owner};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        guard_emit(w, "mov.u64 $%s_%s, %" PRIu64 ";", stem, fields[i], values[i]);
}

void guard_load_region(guard_writer *w, traced value)
{
    if (value.origin == ORIGIN_VARIABLE) {
        guard_load_variable_region(w, value.variable, true);
    } else if (value.origin == ORIGIN_SHADOW) {
        copy_region(w, "r", shadow_of(value.index).text);
    } else if (value.origin == ORIGIN_PARAM) {
        size_t at =
            sizeof(guard_header) + trace_param_index(w->found, value) * sizeof(guard_region);
        guard_load_header(w, "r_start", at + offsetof(guard_region, start));
        guard_load_header(w, "r_end", at + offsetof(guard_region, end));
        guard_load_header(w, "r_owner", at + offsetof(guard_region, owner));
    } else {
        set_open(w, "r");
    }
}

/* A loop that follows links within one allocation finds its region in the shadow already. */
static void try_shadow(guard_writer *w, const char *pointer, const char *shadow, uint32_t found)
{
    const int64_t largest_allocation = (int64_t)1 << 39;
    guard_emit(w, "mov.u64 $r_start, $%s_start;", shadow);
    guard_emit(w, "mov.u64 $r_end, $%s_end;", shadow);
    guard_test_holding(w, pointer);
    guard_emit(w, "sub.s64 $t, $r_end, $r_start;");
    guard_emit(w, "setp.lt.and.u64 $p, $t, %" PRId64 ", $p;", largest_allocation);
    guard_branch(w, "@$p", found);
}

void guard_set_loaded_owner(guard_writer *w, const char *pointer)
{
    w->twin->looks_up = true;
    guard_emit(w, "or.b64 $r_owner, %s, %" PRIu64 ";", pointer, GUARD_LOADED);
}

/* Leaves the region of the register's value in $r. A branch here would make the look-ups of an
 * unrolled loop wait for each other. So a pointer that is used at once, and is not among the recent
 * answers, gets an empty region, and the test that follows takes it to the examiner. */
static void look_up(guard_writer *w, const ptx_operand *loaded, bool follows_link)
{
    const char *pointer = guard_name(w, loaded);
    const register_use *use = &w->uses[loaded->index];
    if (use->needs_no_region) {
        guard_emit(w, "mov.u64 $r_start, 0;");
        guard_emit(w, "mov.u64 $r_end, 0;");
    } else if (follows_link) {
        uint32_t found = ++w->labels;
        try_shadow(w, pointer, shadow_of(loaded->index).text, found);
        guard_look_up(w, pointer, LOOK_UP_LINK);
        guard_place(w, found);
    } else if (w->is_in_loop && use->loaded && !use->is_used_later) {
        guard_guess_bounds(w, pointer);
    } else {
        guard_look_up(w, pointer, LOOK_UP_POINTER);
    }
    guard_set_loaded_owner(w, pointer);
}

/* Whether it loads a pointer through one that was loaded too, in a loop. */
static bool follows_link(const guard_writer *w, const ptx_instruction *instruction)
{
    guard_access access;
    return w->is_in_loop && simple_access(instruction, &access) &&
           trace_operand(w->found, &access.address).origin == ORIGIN_SHADOW;
}

/* The region moves to the other block's memory with its pointer. */
static void map_region(guard_writer *w, const ptx_instruction *mapping)
{
    const ptx_operand *to = &mapping->operands[0], *from = &mapping->operands[1];
    traced source = trace_operand(w->found, from);
    guard_load_region(w, source);
    if (ptx_type_bits(to->type) == 32) {
        guard_emit(w, "sub.s32 $n, %s, %s;", guard_name(w, to), guard_name(w, from));
        guard_emit(w, "cvt.s64.s32 $t, $n;");
    } else {
        guard_emit(w, "sub.s64 $t, %s, %s;", guard_name(w, to), guard_name(w, from));
    }
    guard_emit(w, "setp.ne.u64 $p, $r_owner, %d;", GUARD_NOBODY);
    guard_emit(w, "@$p add.s64 $r_start, $r_start, $t;");
    guard_emit(w, "@$p add.s64 $r_end, $r_end, $t;");
}

/* $r becomes what `otherwise` holds where the predicate is false. */
static void select_region(guard_writer *w, const ptx_operand *predicate, const char *otherwise)
{
    const char *stems[] = {"r", otherwise};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        guard_emit(w, "selp.u64 $r_%s, $%s_%s, $%s_%s, %s;", fields[i], stems[predicate->negated],
                   fields[i], stems[!predicate->negated], fields[i], guard_name(w, predicate));
}

void guard_write_shadows(guard_writer *w, const ptx_instruction *instruction)
{
    uint32_t count;
    const ptx_operand *results = result_parts(instruction, &count);
    for (uint32_t i = 0; i < count; i++) {
        if (results[i].kind != PTX_OPERAND_REGISTER || !w->found->shadowed[results[i].index])
            continue;
        traced value = trace_definition(w->found, instruction, i);
        phrase shadow = shadow_of(results[i].index);
        if (instruction->opcode == PTX_OP_SELP) {
            guard_load_region(w, trace_operand(w->found, &instruction->operands[2]));
            copy_region(w, "other", "r");
            guard_load_region(w, trace_operand(w->found, &instruction->operands[1]));
            select_region(w, &instruction->operands[3], "other");
        } else if (is_mapping(instruction)) {
            map_region(w, instruction);
        } else if (value.origin == ORIGIN_LOOKUP) {
            look_up(w, &results[i], follows_link(w, instruction));
        } else if (value.origin == ORIGIN_SHADOW && !instruction->guard) {
            copy_region(w, shadow.text, shadow_of(value.index).text);
            continue;
        } else {
            guard_load_region(w, value);
        }
        if (instruction->guard)
            select_region(w, instruction->guard, shadow.text);
        copy_region(w, shadow.text, "r");
    }
}

typedef struct shadow_survey {
    register_use *uses;
    uint32_t block;
    bool escapes; /* what the instruction reads goes where it is not followed */
} shadow_survey;

static void note_read(void *context, uint32_t reg, bool written)
{
    const shadow_survey *survey = context;
    register_use *loaded = survey->uses[reg].loaded;
    if (loaded && !written)
        loaded->is_used_later |= survey->escapes || loaded->block != survey->block;
}

static register_use *load_behind(const guard_writer *w, const ptx_instruction *instruction,
                                 uint32_t element, uint32_t reg)
{
    traced value = trace_definition(w->found, instruction, element);
    if (instruction->guard || instruction->opcode == PTX_OP_SELP || is_mapping(instruction))
        return NULL;
    return value.origin == ORIGIN_LOOKUP   ? &w->uses[reg]
           : value.origin == ORIGIN_SHADOW ? w->uses[value.index].loaded
                                           : NULL;
}

bool guard_survey_shadows(guard_writer *w, const ptx_flow *flow)
{
    const ptx_function *function = w->found->function;
    const uint32_t *definitions = ptx_count_definitions(function, &w->twin->memory);
    for (uint32_t at = 0; definitions && at < function->instruction_count; at++) {
        const ptx_instruction *instruction = &function->instructions[at];
        shadow_survey survey = {w->uses, flow->block_of[at],
                                .escapes = instruction->modifiers.space == PTX_SPACE_PARAM};
        uint32_t count;
        const ptx_operand *results = result_parts(instruction, &count);
        for (uint32_t i = 0; i < count; i++) {
            uint32_t reg = results[i].index;
            if (results[i].kind != PTX_OPERAND_REGISTER || !w->found->shadowed[reg])
                continue;
            w->uses[reg].loaded =
                definitions[reg] == 1 ? load_behind(w, instruction, i, reg) : NULL;
            w->uses[reg].block = survey.block;
            survey.escapes |= !w->uses[reg].loaded;
        }
        ptx_visit_registers(instruction, note_read, &survey);
    }
    return definitions;
}

static void declare_region(guard_writer *w, const char *stem)
{
    guard_emit(w, ".reg .b64 $%s_start, $%s_end, $%s_owner;", stem, stem, stem);
}

void guard_declare_regions(guard_writer *w)
{
    declare_region(w, "r");
    declare_region(w, "other");
    for (uint32_t reg = 0; reg < w->found->function->register_count; reg++) {
        if (w->found->shadowed[reg]) {
            declare_region(w, shadow_of(reg).text);
            set_open(w, shadow_of(reg).text);
        }
    }
}
