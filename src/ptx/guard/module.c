/* Writing a twin's module around its bodies (body.c): the functions' longer signatures, its own
 * variables, the examiner, and the limit on registers that it is assembled with. */
#include <string.h>

#include "base/list.h"
#include "base/numbers.h"
#include "ptx/guard/maker.h"
#include "ptx/print.h"

#define FREE_REGISTERS 32  /* a thread's; so few never limit the blocks that run at once */
#define LEAST_REGISTERS 24 /* that the assembler takes as a limit */
#define LOST_IN_A_CALL 18  /* registers that no callee keeps */
#define KEEPING_VERSION 90 /* the first PTX to have .abi_preserve */
#define KEEPING_CAPABILITY 80

static void *with_room_for_one(arena *memory, const void *items, size_t count, size_t item_size)
{
    void *copy = arena_allocate(memory, count + 1, item_size);
    return copy && count ? memcpy(copy, items, count * item_size) : copy;
}

/* The assembler does this for the plain kernel, to widen its loads, but not once a check has taken
 * the array's address. */
static void align_for_vectors(ptx_variable *variable)
{
    const uint32_t widest = 16;
    if (variable->space == PTX_SPACE_SHARED && variable->size % widest == 0 &&
        variable->alignment < widest)
        variable->alignment = widest;
}

static bool align_own_variables(arena *memory, ptx_function *function)
{
    const ptx_variable **variables =
        ARENA_NEW(memory, const ptx_variable *, function->variable_count + 1);
    for (uint32_t i = 0; variables && i < function->variable_count; i++) {
        ptx_variable *copy = arena_copy(memory, function->variables[i], sizeof *copy);
        if (!copy)
            return false;
        align_for_vectors(copy);
        variables[i] = copy;
    }
    function->variables = variables;
    return variables;
}

ptx_function *guard_add_param(arena *memory, const ptx_function *function, const char *name,
                              uint64_t size)
{
    ptx_function *copy = arena_copy(memory, function, sizeof *function);
    ptx_variable *param = ARENA_NEW(memory, ptx_variable, 1);
    const ptx_variable **params =
        with_room_for_one(memory, function->params, function->param_count, sizeof(ptx_variable *));
    if (!copy || !param || !params)
        return NULL;
    *param = (ptx_variable){.name = name,
                            .space = PTX_SPACE_PARAM,
                            .type = PTX_TYPE_B8,
                            .vector = 1,
                            .is_array = true,
                            .alignment = sizeof(uint64_t),
                            .size = size};
    params[copy->param_count++] = param;
    copy->params = params;
    return copy;
}

/* A function that has a body, as the twin declares it. NULL if memory ran out. */
static ptx_function *widen(const twin_maker *m, const trace *found)
{
    arena *memory = &m->twin->memory;
    const ptx_function *old = found->function;
    ptx_function *function =
        guard_add_param(memory, old, GUARD_PARAM, guard_added_size(found->param_count, 0));
    ptx_register *registers =
        with_room_for_one(memory, old->registers, old->register_count, sizeof *registers);
    if (!function || !registers)
        return NULL;
    registers[function->register_count++] = (ptx_register){GUARD_VARIABLE_REGISTER, PTX_TYPE_B64};
    function->registers = registers;
    if (function->kind == PTX_FUNCTION_DEVICE)
        function->linkage = PTX_LINKAGE_INTERNAL;
    return align_own_variables(memory, function) ? function : NULL;
}

/* The assembler takes the threads in a function that calls itself never to diverge, and then keeps
 * one copy of a value for the whole warp, unless the function's address is taken. */
static void take_addresses(const twin_maker *m)
{
    for (uint32_t i = 0; i < m->order_count; i++)
        if (m->traces[m->order[i]->index].is_open && m->order[i]->has_body)
            text_format(&m->twin->ptx, ".visible .global .align 8 .u64 cupola_taken_%u[] = {%s};\n",
                        i, m->order[i]->name);
}

static void write_own_variables(const twin_maker *m)
{
    text *out = &m->twin->ptx;
    if (m->twin->global_count)
        text_format(out, ".visible .const .align 8 .u64 " GUARD_LINKS "[%u];\n",
                    m->twin->global_count);
    if (m->copies_size)
        text_format(out, ".visible .const .align %d .b8 " GUARD_COPIES "[%u];\n",
                    GUARD_COPIES_ALIGNMENT, m->copies_size);
    if (m->rows->count)
        text_format(out, ".global .align 8 .u64 " GUARD_ROWS "[] = {%s};\n",
                    text_string(&m->rows->numbers));
    if (!m->calls_through_pointer)
        return;
    text_add(out, ".global .align 8 .u64 " GUARD_TARGETS "[] = {");
    for (uint32_t i = 0; i < m->functions->relocation_count; i++)
        text_format(out, "%s%s", i ? ", " : "", m->functions->relocations[i].function->name);
    text_add(out, "};\n");
}

static void write_kept_variables(const twin_maker *m)
{
    for (uint32_t i = 0; i < m->reach.variable_count; i++) {
        ptx_variable variable = *m->reach.variables[i];
        if (variable.owner || guard_is_state(&variable))
            continue;
        variable.space = space_in_twin(variable.space);
        align_for_vectors(&variable);
        ptx_print_variable(&m->twin->ptx, &variable);
        text_add(&m->twin->ptx, ";\n");
    }
}

/* An assert does not count, since the twin has no call for it. */
static bool calls_others(const twin_maker *m)
{
    return m->order_count > 2 ||
           (m->order_count == 2 && strcmp(m->order[0]->name, ASSERT_FUNCTION) != 0);
}

/* The most that a thread may have, if as many blocks as `__launch_bounds__` asks are to fit. */
static uint32_t allowed_registers(const guard_options *options, const ptx_function *kernel)
{
    const uint32_t *block = kernel->max_threads[0] ? kernel->max_threads : kernel->required_threads;
    uint64_t threads = round_up((uint64_t)block[0] * block[1] * block[2], 32) * kernel->min_blocks;
    uint64_t fitting = threads ? GUARD_REGISTER_FILE / round_up(threads, 128) / 8 * 8 : UINT32_MAX;
    bool was_ignored = fitting < larger(options->plain_registers, LEAST_REGISTERS);
    return was_ignored ? options->most_registers
                       : (uint32_t)smaller(options->most_registers, fitting);
}

/* A call may change about half of a thread's registers, unless its callee promises to keep more,
 * which newer assemblers allow. The callee then has the same limit as its caller, so this is not
 * done for a kernel with `__maxnreg__`. */
static bool may_keep_more(const twin_maker *m, const ptx_function *kernel)
{
    return m->module->version >= KEEPING_VERSION && m->module->capability >= KEEPING_CAPABILITY &&
           !kernel->max_registers && !calls_others(m);
}

/* Left to itself, the assembler spends registers on the careful checks, which never run, and so
 * leaves room for fewer threads. Held too tight, it spills in the code that does run, which is far
 * worse. If blocks may wait for each other, though, the twin must run as many at once as the plain
 * kernel does. Registers are given out in eights. */
static uint32_t choose_register_limit(const twin_maker *m, const ptx_function *kernel,
                                      uint32_t kept)
{
    const guard_options *options = m->options;
    uint64_t wanted = options->plain_registers, allowed = allowed_registers(options, kernel);
    if (!options->is_resident && !m->twin->waits) {
        wanted = larger(wanted, kept + LOST_IN_A_CALL);
        if (calls_others(m) || (wanted > FREE_REGISTERS && !may_keep_more(m, kernel)))
            wanted = allowed;
    }
    return (uint32_t)smaller(allowed, larger(round_up(wanted, 8), FREE_REGISTERS));
}

static void declare(const twin_maker *m, const ptx_function *function)
{
    ptx_print_signature(&m->twin->ptx, function);
    text_add(&m->twin->ptx, ";\n");
}

/* From CUDA 13.1, the assembler can crash as it spills registers for a GPU before sm_90, in a
 * function that makes no call. So such a twin gets no limit, unless its blocks must fit as the
 * plain ones do.
 */
static bool must_not_spill(const twin_maker *m, const guard_writer *w)
{
    const int first_version = 91, first_safe_capability = 90;
    return w->avoids_calls && m->module->version >= first_version &&
           m->module->capability < first_safe_capability && !m->options->is_resident &&
           !m->twin->waits;
}

/* With what is known only once its body is written. */
static void complete_kernel(const twin_maker *m, ptx_function *kernel, const guard_writer *w)
{
    guard_twin *twin = m->twin;
    ptx_variable *added = (ptx_variable *)kernel->params[kernel->param_count - 1];
    added->size = guard_added_size(twin->pointer_count, twin->limit_count);
    twin->examiner_registers = LEAST_REGISTERS;
    if (kernel->max_registers || must_not_spill(m, w))
        return;
    twin->most_registers = choose_register_limit(m, kernel, w->kept_registers);
    if (twin->most_registers > FREE_REGISTERS && may_keep_more(m, kernel))
        twin->examiner_registers = twin->most_registers / 8 * 8;
    kernel->max_registers = twin->most_registers;
}

static bool addresses_params(const ptx_module *module)
{
    const int first_version = 77, first_capability = 70;
    return module->version >= first_version && module->capability >= first_capability;
}

/* Its declaration goes to the twin's text, and its definition to `definitions`. */
static bool write_function(const twin_maker *m, const trace *found, text *definitions)
{
    if (!found->values) {
        declare(m, found->function);
        return true;
    }
    ptx_function *function = widen(m, found);
    if (!function)
        return false;
    guard_writer w = {m->twin,
                      m->options,
                      m->rows,
                      m->functions,
                      m->cannot_exit,
                      addresses_params(m->module),
                      m->module->capability,
                      found,
                      .function = function};
    bool is_written = guard_write_body(&w);
    if (function->kind == PTX_FUNCTION_KERNEL)
        complete_kernel(m, function, &w);
    declare(m, function);
    ptx_print_opening(definitions, function);
    text *parts[] = {&w.opening, &w.body, &w.cold};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        text_add(definitions, text_string(parts[i]));
        text_destroy(parts[i]);
    }
    text_add(definitions, "}\n");
    return is_written;
}

static void open_module(const ptx_module *module, text *out)
{
    text_format(out, ".version %d.%d\n.target %.*s\n.address_size 64\n", module->version / 10,
                module->version % 10, (int)strcspn(module->target, ", "), module->target);
}

static void declare_linked_examiner(const guard_twin *twin, const char *linkage, text *out)
{
    text_add(out, linkage);
    guard_declare_examiner(out);
    if (twin->examiner_registers > FREE_REGISTERS)
        text_format(out, " .abi_preserve %u", twin->examiner_registers - LOST_IN_A_CALL);
}

/* The twin's text has all that comes before the examiner. */
static void add_examiner(const twin_maker *m, const char *definitions)
{
    guard_twin *twin = m->twin;
    text_add(&twin->checked_part, text_string(&twin->ptx));
    declare_linked_examiner(twin, ".extern ", &twin->checked_part);
    text_add(&twin->checked_part, ";\n");
    text_add(&twin->checked_part, definitions);
    open_module(m->module, &twin->examiner_part);
    declare_linked_examiner(twin, ".visible ", &twin->examiner_part);
    guard_write_examiner(&twin->examiner_part, true);
    guard_declare_examiner(&twin->ptx);
    guard_write_examiner(&twin->ptx, twin->looks_up);
}

cupola_status guard_write_module(const twin_maker *m)
{
    guard_twin *twin = m->twin;
    text definitions = {0};
    open_module(m->module, &twin->ptx);
    text_add(&twin->ptx, m->module->pragmas ? m->module->pragmas : "");
    text_add(&twin->ptx, "\n");
    bool is_written = true;
    for (uint32_t i = 0; i < m->order_count && is_written; i++)
        is_written = write_function(m, &m->traces[m->order[i]->index], &definitions);
    take_addresses(m);
    write_own_variables(m);
    write_kept_variables(m);
    if (m->rows->count)
        add_examiner(m, text_string(&definitions));
    text_add(&twin->ptx, text_string(&definitions));
    is_written &= !definitions.failed && !m->rows->numbers.failed && !twin->ptx.failed &&
                  !twin->checked_part.failed && !twin->examiner_part.failed;
    text_destroy(&m->rows->numbers);
    text_destroy(&definitions);
    return is_written ? NULL : status_no_memory();
}
