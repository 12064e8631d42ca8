/* Writing a twin's lines, and the instructions of the plain kernel that change on their way into
 * it: those that name a variable or a function, calls, asserts and traps. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/list.h"
#include "ptx/guard/writer.h"
#include "ptx/print.h"

#define PASSED "cupola_passed" /* a call's argument for its callee's GUARD_PARAM */

static void emit_expanded(guard_writer *w, const char *format, va_list values)
{
    char expanded[256];
    size_t size = 0;
    for (; *format; format++) {
        if (*format == '$')
            size = (size_t)(stpcpy(expanded + size, "%%guard_") - expanded);
        else
            expanded[size++] = *format;
    }
    expanded[size] = 0;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    text_vformat(w->out, expanded, values);
#pragma GCC diagnostic pop
}

void guard_emit(guard_writer *w, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    text_add(w->out, "\t");
    emit_expanded(w, format, values);
    text_add(w->out, "\n");
    va_end(values);
}

void guard_place(guard_writer *w, uint32_t label)
{
    text_format(w->out, "cupola_guard_%u:\n", label);
    w->blocks++;
}

phrase guard_prefix(const char *condition)
{
    phrase prefix = {0};
    const char *name = strchr(condition, '$');
    if (name)
        snprintf(prefix.text, sizeof prefix.text, "%.*s%%guard_%s ", (int)(name - condition),
                 condition, name + 1);
    return prefix;
}

void guard_branch(guard_writer *w, const char *condition, uint32_t label)
{
    guard_emit(w, "%sbra cupola_guard_%u;", guard_prefix(condition).text, label);
    w->blocks++;
}

text *guard_go_cold(guard_writer *w, uint32_t label)
{
    text *before = w->out;
    w->out = &w->cold;
    guard_place(w, label);
    return before;
}

const char *guard_name(const guard_writer *w, const ptx_operand *operand)
{
    return w->function->registers[operand->index].name;
}

uint32_t guard_skip_unless_guard(guard_writer *w, const ptx_instruction *instruction)
{
    const ptx_operand *guard = instruction->guard;
    uint32_t label = ++w->labels;
    if (guard) {
        guard_emit(w, "mov.pred $p, %s;", guard_name(w, guard));
        guard_branch(w, guard->negated ? "@$p" : "@!$p", label);
    }
    return label;
}

void guard_load_header(guard_writer *w, const char *to, size_t offset)
{
    guard_emit(w, "ld.param.u64 $%s, [" GUARD_PARAM "+%zu];", to, offset);
}

ptx_operand guard_variable_operand(const guard_writer *w, ptx_operand_kind kind)
{
    return (ptx_operand){.kind = kind,
                         .base = PTX_OPERAND_REGISTER,
                         .type = PTX_TYPE_U64,
                         .index = w->function->register_count - 1};
}

void guard_replace_operand(guard_writer *w, ptx_instruction *copy, uint32_t index,
                           ptx_operand operand)
{
    ptx_operand *operands =
        arena_copy(&w->twin->memory, copy->operands, copy->operand_count * sizeof operand);
    w->out->failed |= !operands;
    if (operands) {
        operands[index] = operand;
        copy->operands = operands;
    }
}

/* The address that the function has in the plain module, which is the one that memory may hold. */
static void load_function_address(guard_writer *w, const ptx_function *function)
{
    uint32_t index = 0;
    while (w->functions->relocations[index].function != function)
        index++;
    guard_load_address(w, "variable", w->functions);
    guard_emit(w, "ld.global.nc.u64 $variable, [$variable+%zu];", index * sizeof(uint64_t));
}

/* If the operand names something of the plain module's, puts its address in $variable. */
static bool load_named(guard_writer *w, const ptx_instruction *instruction, const ptx_operand *old)
{
    if (old->kind == PTX_OPERAND_FUNCTION && instruction->opcode != PTX_OP_CALL) {
        load_function_address(w, old->function);
        return true;
    }
    if ((old->kind == PTX_OPERAND_ADDRESS ? old->base : old->kind) != PTX_OPERAND_VARIABLE ||
        guard_global_index(w->twin, old->variable) == w->twin->global_count)
        return false;
    guard_load_address(w, "variable", old->variable);
    if (old->offset)
        guard_emit(w, "add.s64 $variable, $variable, %" PRId64 ";", old->offset);
    return true;
}

/* Constant memory is read where the plain module has it, as global memory that does not change. */
static const char *mnemonic_in_twin(guard_writer *w, const ptx_instruction *instruction)
{
    const char *mnemonic = instruction->mnemonic, *space = strstr(mnemonic, ".const");
    if (!space || instruction->opcode == PTX_OP_ISSPACEP)
        return mnemonic;
    const char *changed =
        arena_format(&w->twin->memory, "%.*s.global%s%s", (int)(space - mnemonic), mnemonic,
                     is_named(instruction, "ld") && !instruction->modifiers.order ? ".nc" : "",
                     space + strlen(".const"));
    w->out->failed |= !changed;
    return changed ? changed : mnemonic;
}

bool guard_is_reduction(const guard_writer *w, const ptx_instruction *atomic)
{
    const ptx_modifiers *how = &atomic->modifiers;
    const ptx_operand *result = atomic->operands;
    return how->order <= PTX_ORDER_RELAXED && how->operation != PTX_OPERATION_CAS &&
           how->operation != PTX_OPERATION_EXCH &&
           !(result->kind == PTX_OPERAND_REGISTER && w->uses[result->index].is_read);
}

/* An atomic whose result is not used becomes a reduction, which no thread waits for. The assembler
 * does that for the plain kernel, but not for code that is to be linked. */
static ptx_instruction without_unused_result(guard_writer *w, const ptx_instruction *instruction)
{
    ptx_instruction copy = *instruction;
    if (copy.opcode != PTX_OP_ATOM || !guard_is_reduction(w, instruction))
        return copy;
    const char *mnemonic = arena_format(&w->twin->memory, "red%s", copy.mnemonic + strlen("atom"));
    if (mnemonic) {
        copy.opcode = PTX_OP_RED;
        copy.mnemonic = mnemonic;
        copy.operands++;
        copy.operand_count--;
    }
    return copy;
}

void guard_print(guard_writer *w, const char *condition, const ptx_instruction *instruction)
{
    text_format(w->out, "\t%s", guard_prefix(condition).text);
    ptx_print_instruction(w->function, instruction, w->out);
    text_add(w->out, "\n");
}

void guard_write_redirected(guard_writer *w, const char *condition,
                            const ptx_instruction *instruction)
{
    if (!*condition && guard_read_copy(w, instruction))
        return;
    ptx_instruction copy = without_unused_result(w, instruction);
    for (uint32_t i = 0; i < copy.operand_count; i++) {
        bool is_address = copy.operands[i].kind == PTX_OPERAND_ADDRESS;
        if (load_named(w, instruction, &copy.operands[i])) {
            ptx_operand_kind kind = is_address ? PTX_OPERAND_ADDRESS : PTX_OPERAND_REGISTER;
            guard_replace_operand(w, &copy, i, guard_variable_operand(w, kind));
            break;
        }
    }
    copy.mnemonic = mnemonic_in_twin(w, &copy);
    copy.guard = *condition ? NULL : copy.guard;
    guard_print(w, condition, &copy);
}

/* Puts in $variable the twin's own copy of the function that a call's register points to. */
static void find_target(guard_writer *w, const ptx_instruction *call)
{
    uint32_t again = ++w->labels, missing = ++w->labels;
    guard_load_address(w, "t", w->functions);
    guard_emit(w, "mov.u64 $variable, " GUARD_TARGETS ";");
    guard_emit(w, "mov.u64 $at, %s;", guard_name(w, &call->operands[1]));
    guard_emit(w, "mov.u32 $n, %u;", w->functions->relocation_count);
    guard_place(w, again);
    guard_emit(w, "sub.s32 $n, $n, 1;");
    guard_emit(w, "mad.wide.s32 $u, $n, 8, $t;");
    guard_emit(w, "ld.global.nc.u64 $u, [$u];");
    guard_emit(w, "setp.eq.u64 $ok, $u, $at;");
    guard_emit(w, "setp.gt.and.s32 $p, $n, 0, !$ok;");
    guard_branch(w, "@$p", again);
    guard_branch(w, "@!$ok", missing);
    guard_emit(w, "mad.wide.s32 $variable, $n, 8, $variable;");
    guard_emit(w, "ld.global.nc.u64 $variable, [$variable];");
    text *body = guard_go_cold(w, missing);
    guard_write_failure(w, call, GUARD_CALL, (traced){0}, true);
    w->out = body;
}

/* The prototype of a call through a pointer, with GUARD_PARAM added. NULL if memory ran out. */
static const ptx_function *prototype_of(guard_writer *w, const ptx_instruction *call)
{
    const ptx_operand *targets = &call->operands[3];
    const ptx_function *model = targets->kind == PTX_OPERAND_FUNCTION ? targets->function
                                : targets->kind == PTX_OPERAND_LIST
                                    ? targets->elements[0].function
                                    : targets->variable->relocations[0].function;
    ptx_function *prototype = guard_add_param(&w->twin->memory, model, "_", sizeof(guard_header));
    if (prototype) {
        prototype->kind = PTX_FUNCTION_PROTOTYPE;
        prototype->linkage = PTX_LINKAGE_INTERNAL;
    }
    return prototype;
}

static void write_longer_call(guard_writer *w, const ptx_instruction *call)
{
    static const ptx_variable passed = {.name = PASSED};
    ptx_operand operands[4], *list = &operands[2];
    memcpy(operands, call->operands, sizeof operands);
    ptx_operand *arguments = ARENA_NEW(&w->twin->memory, ptx_operand, list->count + 1);
    if (operands[3].kind) {
        operands[1] = guard_variable_operand(w, PTX_OPERAND_REGISTER);
        operands[3] = (ptx_operand){PTX_OPERAND_FUNCTION, .function = prototype_of(w, call)};
    }
    if (!arguments || (operands[3].kind && !operands[3].function)) {
        w->out->failed = true;
        return;
    }
    for (uint32_t i = 0; i < list->count; i++)
        arguments[i] = list->elements[i];
    arguments[list->count++] = (ptx_operand){PTX_OPERAND_VARIABLE, .variable = &passed};
    list->elements = arguments;
    ptx_instruction copy = *call;
    copy.operands = operands;
    copy.guard = NULL;
    ptx_print_instruction(w->function, &copy, w->out);
}

static bool measures_stack(const guard_writer *w)
{
    return w->twin->has_deep_stack && w->options->measures_stack;
}

/* A kernel's header says how much stack its calls may take, and a device function's where that
 * room ends. Puts the latter in $floor. Only the low half of a local address counts. */
static void find_stack_floor(guard_writer *w)
{
    guard_emit(w, "ld.param.u32 $floor, [" GUARD_PARAM "+%zu];", offsetof(guard_header, stack));
    if (w->function->kind != PTX_FUNCTION_KERNEL)
        return;
    guard_emit(w, "stacksave.u64 $t;");
    guard_emit(w, "cvt.u32.u64 $n, $t;");
    guard_emit(w, "sub.u32 $floor, $n, $floor;");
}

static void check_stack(guard_writer *w, const ptx_instruction *call)
{
    uint32_t overflow = ++w->labels;
    guard_emit(w, "stacksave.u64 $at;");
    guard_emit(w, "cvt.u32.u64 $n, $at;");
    guard_emit(w, "setp.lt.s32 $p, $n, $floor;");
    guard_branch(w, "@$p", overflow);
    text *body = guard_go_cold(w, overflow);
    guard_write_failure(w, call, GUARD_OVERFLOW, (traced){0}, true);
    w->out = body;
}

/* The callee gets the header, and the regions of those of its parameters that it needs. It is NULL
 * for a call through a pointer. */
static void write_call(guard_writer *w, const ptx_instruction *call, const trace *callee)
{
    uint32_t count = callee ? callee->param_count : 0, next = guard_skip_unless_guard(w, call);
    if (measures_stack(w) && (!callee || callee->is_open))
        check_stack(w, call);
    if (!callee)
        find_target(w, call);
    guard_emit(w, "{ .param .align 8 .b8 " PASSED "[%zu];",
               sizeof(guard_header) + count * sizeof(guard_region));
    size_t at = 0;
    for (; at < offsetof(guard_header, table_count); at += sizeof(uint64_t)) {
        guard_load_header(w, "t", at);
        guard_emit(w, "st.param.b64 [" PASSED "+%zu], $t;", at);
    }
    guard_emit(w, "ld.param.u32 $n, [" GUARD_PARAM "+%zu];", at);
    guard_emit(w, "st.param.b32 [" PASSED "+%zu], $n;", at);
    guard_emit(w, "st.param.b32 [" PASSED "+%zu], $floor;", offsetof(guard_header, stack));
    for (uint32_t i = 0; i < count; i++) {
        at = sizeof(guard_header) + i * sizeof(guard_region);
        guard_load_region(w, trace_passed(w->found, call, callee->params[i]));
        guard_emit(w, "st.param.b64 [" PASSED "+%zu], $r_start;", at);
        guard_emit(w, "st.param.b64 [" PASSED "+%zu], $r_end;", at + offsetof(guard_region, end));
        guard_emit(w, "st.param.b64 [" PASSED "+%zu], $r_owner;",
                   at + offsetof(guard_region, owner));
    }
    write_longer_call(w, call);
    guard_emit(w, "}");
    if (call->guard)
        guard_place(w, next);
}

/* In place of a trap or a failed assert, either of which would end the context. */
static void write_stop(guard_writer *w, const ptx_instruction *instruction)
{
    bool asserts = is_assert(instruction);
    const ptx_operand *message = asserts ? trace_argument(w->found, instruction, 0, 0) : NULL;
    const ptx_operand *line = asserts ? trace_argument(w->found, instruction, 2, 0) : NULL;
    uint32_t next = guard_skip_unless_guard(w, instruction);
    if (line && line->kind == PTX_OPERAND_REGISTER)
        guard_emit(w, "cvt.u64.u32 $at, %s;", guard_name(w, line));
    else
        guard_emit(w, "mov.u64 $at, %" PRIu64 ";", line ? line->bits : 0);
    bool returns = asserts && !instruction->operands[1].function->no_return;
    guard_write_failure(w, instruction, asserts ? GUARD_ASSERT : GUARD_TRAP,
                        trace_operand(w->found, message), !(returns && w->cannot_exit));
    guard_place(w, next);
}

/* Whether it stores an argument for an assert, whose call is gone. */
static bool feeds_assert(const guard_writer *w, const ptx_instruction *instruction)
{
    if (instruction->opcode != PTX_OP_ST || instruction->modifiers.space != PTX_SPACE_PARAM)
        return false;
    const ptx_instruction *end = w->function->instructions + w->function->instruction_count;
    while (instruction < end && !(ptx_opcode_traits(instruction->opcode) & PTX_JUMPS) &&
           instruction->opcode != PTX_OP_CALL)
        instruction++;
    return instruction < end && is_assert(instruction);
}

void guard_write_instruction(guard_writer *w, const ptx_instruction *instruction)
{
    bool calls = instruction->opcode == PTX_OP_CALL;
    const trace *callee = calls ? trace_callee(w->found, instruction) : NULL;
    if (instruction->opcode == PTX_OP_TRAP || is_assert(instruction))
        write_stop(w, instruction);
    else if (calls && (!callee || callee->values))
        write_call(w, instruction, callee);
    else if (!feeds_assert(w, instruction))
        guard_write_redirected(w, "", instruction);
    guard_write_shadows(w, instruction);
}

void guard_write_registers(guard_writer *w)
{
    guard_emit(w, ".reg .pred $p, $ok, $safe, $runs;");
    guard_emit(w, ".reg .b32 $n, $m, $odd, $mask, $turns, $strays, $floor;");
    guard_emit(w, ".reg .b32 $bound, $group, $slot, $slots;");
    guard_emit(w, ".reg .b64 $t, $u, $v, $at, $size, $last, $shift, $reach, $low, $high;");
    guard_emit(w, ".reg .b64 $header, $frame, $row, $answer;");
    guard_declare_regions(w);
    guard_emit(w, "mov.u32 $turns, 0;");
    guard_emit(w, "mov.u32 $strays, 0;");
    if (measures_stack(w))
        find_stack_floor(w);
    else
        guard_emit(w, "mov.u32 $floor, 0;");
}
