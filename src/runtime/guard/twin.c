#include "runtime/guard/twin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "compile/tools/assemble.h"
#include "ptx/parse/parse.h"
#include "runtime/guard/builder.h"
#include "runtime/guard/copies.h"
#include "runtime/guard/log.h"
#include "runtime/guard/verdict.h"
#include "trace/trace.h"

#define MOST_REGISTERS 255

_Static_assert(GUARD_NEAR_BYTES == FAULT_NEAR_BYTES, "both devices tolerate the same reads");

static kernel_part *part_of(const twin *checked)
{
    return &checked->kernel->parts[checked->device->slot];
}

static module_part *plain_module(const twin *checked)
{
    return &checked->kernel->module->parts[checked->device->slot];
}

cupola_status twin_add(cupola_kernel *kernel, cupola_device *device, unsigned kind, twin **added)
{
    kernel_part *part = &kernel->parts[device->slot];
    if ((*added = twin_find(part, kind)))
        return NULL;
    int registers;
    TRY(DEVICE_CALL(device, kernel_get_attribute, part->loaded, CUPOLA_KERNEL_NUM_REGS,
                    &registers));
    twin *made = malloc(sizeof *made);
    if (!made)
        return status_no_memory();
    const image *rebuilt = kernel->module->parts[device->slot].rebuilt;
    *made = (twin){.kind = kind,
                   .kernel = kernel,
                   .device = device,
                   .origin = rebuilt ? rebuilt : kernel->module->code,
                   .plain_registers = (uint32_t)registers};
    runtime_lock();
    if (!(*added = twin_find(part, kind))) {
        made->next = part->twins;
        part->twins = *added = made;
        made = NULL;
    }
    runtime_unlock();
    free(made);
    return NULL;
}

static cupola_status copy_with_ptx(const image *code, const char *ptx, image **result)
{
    image *copy = malloc(sizeof *copy);
    if (!copy)
        return status_no_memory();
    *copy = (image){.target = code->target, .source = code->source, .options = code->options};
    if (!(copy->ptx = arena_string(&copy->memory, ptx))) {
        image_destroy(copy);
        return status_no_memory();
    }
    *result = copy;
    return NULL;
}

cupola_status twin_list_functions(const image *code, image **listed)
{
    if (!code->ptx || !strstr(code->ptx, ".call"))
        return NULL;
    ptx_module *parsed = NULL;
    text amended = {0};
    text_add(&amended, code->ptx);
    size_t size = amended.size;
    cupola_status status = ptx_parse(code->ptx, strlen(code->ptx), &parsed);
    if (!status)
        status = guard_list_functions(parsed, &amended);
    if (!status && amended.size > size)
        status = copy_with_ptx(code, amended.data, listed);
    ptx_module_destroy(parsed);
    text_destroy(&amended);
    if (blames_no_code(status))
        return status;
    cupola_status_destroy(status);
    return NULL;
}

static cupola_status parse(twin *checked)
{
    module_part *plain = plain_module(checked);
    const char *ptx = (plain->listed ? plain->listed : checked->origin)->ptx;
    if (!ptx)
        return status_error(CUPOLA_ERROR_UNSUPPORTED, "its module came with no PTX");
    pthread_mutex_lock(&checked->kernel->module->lock);
    cupola_status status = plain->parsed ? NULL : ptx_parse(ptx, strlen(ptx), &plain->parsed);
    checked->parsed = plain->parsed;
    pthread_mutex_unlock(&checked->kernel->module->lock);
    return status;
}

/* The twin must take every block that the plain kernel does. Registers are given out in eights, to
 * warps in fours. */
static uint32_t most_registers(const twin *checked)
{
    uint64_t fitting = GUARD_REGISTER_FILE / round_up(part_of(checked)->most_threads, 128) / 8 * 8;
    return (uint32_t)smaller(fitting, MOST_REGISTERS);
}

static bool is_expected(const void *known, const char *function, uint32_t instruction)
{
    return verdicts_expects_check(known, function, instruction);
}

static bool is_needed(const void *known, const char *function, uint32_t instruction)
{
    return verdicts_needs_check(known, function, instruction);
}

static cupola_status assemble_plan(twin *checked)
{
    const ptx_module *parsed = checked->parsed;
    compile_target target = checked->device->target;
    char arch[32];
    if (parsed->capability == target.capability)
        snprintf(arch, sizeof arch, "%.*s", (int)strcspn(parsed->target, ", "), parsed->target);
    else
        snprintf(arch, sizeof arch, "sm_%d", target.capability);
    guard_twin *plan = &checked->plan;
    const written_ptx written = {plan->ptx.data, plan->checked_part.data, plan->examiner_part.data,
                                 arch,           plan->most_registers,    plan->examiner_registers};
    cupola_status status = image_assemble(&written, checked->origin, target, &checked->code);
    guard_twin_drop_ptx(plan);
    return status;
}

static cupola_status assemble(twin *checked)
{
    TRY(parse(checked));
    const ptx_function *kernel =
        ptx_find_function(checked->parsed, checked->kernel->signature->entry);
    if (!kernel)
        return status_error(CUPOLA_ERROR_UNSUPPORTED, "its module's PTX lacks it");
    unsigned scope = checked->kind & TWIN_SCOPE;
    const guard_options options = {.needs_check = scope == TWIN_FULL      ? NULL
                                                  : scope == TWIN_GUESSED ? is_expected
                                                                          : is_needed,
                                   .context = part_of(checked)->verdicts,
                                   .plain_registers = checked->plain_registers,
                                   .most_registers = most_registers(checked),
                                   .is_resident = checked->kind & TWIN_RESIDENT,
                                   .copies_constants = checked->kind & TWIN_COPIES,
                                   .tolerates = checked->kind & TWIN_TOLERATES,
                                   .measures_stack = checked->device->info.is_gpu};
    TRY(guard_make_twin(checked->parsed, kernel, &options, &checked->plan));
    return assemble_plan(checked);
}

static trace_span span_of_twin(const twin *checked)
{
    return (trace_span){SPAN_COMPILE, checked->kernel->lasting_name,
                        .flags = SPAN_IS_OURS | SPAN_IS_CHECKED};
}

void twin_assemble(twin *checked)
{
    uint64_t start = monotonic_nanoseconds();
    checked->failure = TRACED(span_of_twin(checked), assemble(checked));
    checked->nanoseconds = monotonic_nanoseconds() - start;
}

static cupola_status find(const twin *checked, backend_module *module, const char *name,
                          cupola_address *address)
{
    size_t size;
    return DEVICE_CALL(checked->device, module_global, module, name, address, &size);
}

static cupola_status link_to_plain_module(twin *checked)
{
    guard_twin *plan = &checked->plan;
    cupola_address address, *links = ARENA_NEW(&plan->memory, cupola_address, plan->global_count);
    if (!links)
        return status_no_memory();
    for (uint32_t i = 0; i < plan->global_count; i++)
        TRY(find(checked, plain_module(checked)->loaded, plan->globals[i]->name, &links[i]));
    if (plan->copied_count) {
        TRY(find(checked, checked->module, GUARD_COPIES, &address));
        TRY(copies_plan(checked, links, address));
    }
    TRY(find(checked, checked->module, GUARD_LINKS, &address));
    return gate_write_aside(checked->device, address, links, plan->global_count * sizeof *links);
}

static cupola_status load(twin *checked)
{
    cupola_device *device = checked->device;
    backend_kernel *kernel;
    int threads;
    TRY(WITH_ROOM(device, DEVICE_CALL(device, module_load, checked->code, &checked->module)));
    TRY(DEVICE_CALL(device, module_kernel, checked->module, checked->kernel->signature->entry,
                    &kernel));
    TRY(DEVICE_CALL(device, kernel_get_attribute, kernel, CUPOLA_KERNEL_MAX_THREADS_PER_BLOCK,
                    &threads));
    checked->most_threads = (uint32_t)threads;
    if (checked->plan.global_count)
        TRY(link_to_plain_module(checked));
    checked->loaded = kernel;
    return NULL;
}

static void empty(twin *checked)
{
    if (checked->module)
        DEVICE_DISPOSE(checked->device, module_unload, checked->module);
    image_destroy(checked->code);
    guard_twin_destroy(&checked->plan);
    checked->module = NULL;
    checked->code = NULL;
}

static void log_outcome(const twin *checked)
{
    size_t count = checked->plan.site_count;
    if (checked->loaded && setting_string("CUPOLA_GUARD_LOG"))
        fprintf(stderr, "cupola: kernel %s has a %s twin with %zu check%s, built in %.1f ms\n",
                checked->kernel->signature->name,
                (checked->kind & TWIN_SCOPE) == TWIN_FULL ? "full" : "partial", count,
                plural(count), (double)checked->nanoseconds * 1e-6);
}

/* Under the module's lock. */
static cupola_status finish(twin *checked)
{
    uint64_t start = monotonic_nanoseconds();
    if (!checked->failure)
        checked->failure = load(checked);
    checked->nanoseconds += monotonic_nanoseconds() - start;
    if (checked->failure)
        empty(checked);
    cupola_status status = NULL;
    if (blames_no_code(checked->failure)) {
        status = checked->failure;
        checked->failure = NULL;
    } else {
        log_outcome(checked);
        checked->is_ready = true;
    }
    builder_forget(checked);
    return status;
}

cupola_status twin_load(twin *checked)
{
    cupola_status status = NULL;
    TRY(log_open(checked->device));
    while (!status && !checked->is_ready) {
        builder_finish(checked);
        pthread_mutex_lock(&checked->kernel->module->lock);
        if (!checked->is_ready && builder_has_finished(checked))
            status = finish(checked);
        pthread_mutex_unlock(&checked->kernel->module->lock);
    }
    return status;
}

cupola_status twin_follow_attributes(twin *checked)
{
    static const cupola_kernel_attribute settable[] = {
        CUPOLA_KERNEL_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        CUPOLA_KERNEL_PREFERRED_SHARED_MEMORY_CARVEOUT};
    cupola_device *device = checked->device;
    const kernel_part *part = part_of(checked);
    unsigned changes = part->attribute_changes;
    for (size_t i = 0; i < COUNT_OF(settable); i++) {
        int value;
        TRY(DEVICE_CALL(device, kernel_get_attribute, part->loaded, settable[i], &value));
        TRY(DEVICE_CALL(device, kernel_set_attribute, checked->loaded, settable[i], value));
    }
    if (part->cache_config && DEVICE_HAS(device, kernel_set_cache_config))
        TRY(DEVICE_CALL(device, kernel_set_cache_config, checked->loaded, part->cache_config));
    checked->attribute_changes = changes;
    return NULL;
}

void twins_destroy(kernel_part *part)
{
    for (twin *checked = part->twins, *next; checked; checked = next) {
        next = checked->next;
        builder_forget(checked);
        if (checked->loaded)
            log_forget_twin(checked);
        empty(checked);
        cupola_status_destroy(checked->failure);
        free(checked);
    }
}
