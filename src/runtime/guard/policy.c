/* The verdict on a launch (verdict.h) chooses what runs:
 *
 *     every access is in range         the plain kernel
 *     some depend on loaded data       a twin that checks only those
 *     another cannot be shown so       the full twin
 *
 * If nothing that the kernel does depends on loaded data, a checked launch is also a *trial*. Once
 * the device's clock shows that it has ended, and it left no record, it has proved every launch
 * with the same values. */
#include "runtime/guard/policy.h"

#include <stdlib.h>

#include "base/hooks.h"
#include "base/list.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "runtime/guard/builder.h"
#include "runtime/guard/copies.h"
#include "runtime/guard/log.h"
#include "runtime/guard/stack.h"

#define GUARD_SILENCED \
    "To accept that, call its module's set_guard(\"off\"), or set CUPOLA_GUARD=off"

static bool twins_everywhere; /* for testing the twin where there is no GPU */

static bool uses_twins(const cupola_device *device)
{
    return !device->traits.checks_accesses || twins_everywhere;
}

static cupola_status list_functions(const image *code, const cupola_device *device, image **listed)
{
    return uses_twins(device) ? twin_list_functions(code, listed) : NULL;
}

static void unload_kernel(kernel_part *part)
{
    twins_destroy(part);
    verdicts_destroy(part->verdicts);
}

/* "races" and "check" are the CPU device's own, and otherwise like "always". */
static cupola_status read_settings(cupola_device *unused)
{
    (void)unused;
    int choice = CUPOLA_GUARD_AUTO;
    TRY(setting_choice("CUPOLA_GUARD",
                       (const char *[]){"auto", "off", "always", "warn", "races", "check", NULL},
                       &choice));
    module_guard = (guard_for_modules){choice > CUPOLA_GUARD_WARN ? CUPOLA_GUARD_ALWAYS
                                                                  : (cupola_guard_mode)choice,
                                       list_functions, unload_kernel};
    twins_everywhere = setting_string("CUPOLA_TEST_TWINS");
    return NULL;
}

__attribute__((constructor)) static void watch_start(void)
{
    device_subscribe(RUNTIME_STARTS, read_settings);
}

cupola_status cupola_module_set_guard(cupola_module *module, cupola_guard_mode mode)
{
    if ((unsigned)mode > CUPOLA_GUARD_WARN)
        return status_error(CUPOLA_ERROR_INVALID, "invalid argument: %d is no mode of the guard",
                            (int)mode);
    module->guard = mode;
    return NULL;
}

cupola_guard_outcome cupola_kernel_guard(const cupola_kernel *kernel)
{
    return kernel->guarded;
}

static bool may_wait(const ready_launch *launch)
{
    return !(launch->request->flags & CUPOLA_LAUNCH_NO_WAIT);
}

static unsigned kind_for(const cupola_kernel *kernel, unsigned scope, bool is_cooperative)
{
    return scope | (kernel->module->guard == CUPOLA_GUARD_WARN ? TWIN_TOLERATES : 0) |
           (is_cooperative ? TWIN_RESIDENT : 0);
}

/* The kernel is likely to be launched, so this starts the twin that it is likely to need. */
static cupola_status expect_launch(cupola_kernel *kernel, cupola_device *device)
{
    cupola_guard_mode mode = kernel->module->guard;
    verdicts *known = NULL;
    if (mode == CUPOLA_GUARD_OFF || !uses_twins(device))
        return NULL;
    if (mode != CUPOLA_GUARD_ALWAYS)
        TRY(verdicts_of(kernel, device, &known));
    if (known && !known->expects_checks)
        return NULL;
    unsigned kind = kind_for(kernel, known && known->program ? TWIN_GUESSED : TWIN_FULL,
                             kernel->parts[device->slot].needs.grid_sync);
    twin *checked;
    TRY(twin_add(kernel, device, kind | (known && known->reads_constants ? TWIN_COPIES : 0),
                 &checked));
    builder_start(checked);
    return NULL;
}

cupola_status cupola_module_get_kernel(cupola_module *module, const char *name,
                                       cupola_kernel **kernel)
{
    cupola_kernel *found;
    cupola_device *device;
    TRY(module_find_kernel(module, name, &found));
    TRY(context_enter(&device));
    TRY(expect_launch(found, device));
    *kernel = found;
    return NULL;
}

static unsigned kind_for_verdict(const ready_launch *launch, verdict found)
{
    const verdicts *known = launch->kernel->parts[launch->device->slot].verdicts;
    unsigned scope = found == VERDICT_FULL         ? TWIN_FULL
                     : verdicts_keeps_guess(known) ? TWIN_GUESSED
                                                   : TWIN_PARTIAL;
    return kind_for(launch->kernel, scope, launch->shape.grouping.is_cooperative) |
           (copies_suit(known, launch) ? TWIN_COPIES : 0);
}

/* Never 0. */
static uint64_t trial_key(const verdicts *known, const proof_launch *values)
{
    uint64_t key = 1;
    for (const verdict_key *at = known->keys; at < known->keys + known->key_count; at++)
        key = hash_mix(key, (uint64_t)proof_read(values, at->input, at->offset, at->size));
    for (const proof_room *at = values->rooms; at < values->rooms + known->pointer_count; at++)
        key = hash_mix(hash_mix(hash_mix(key, at->before), at->after), at->is_read_only);
    return key | (uint64_t)1 << 63;
}

static bool has_passed(twin *checked, uint64_t key)
{
    const device_clock *clock = &checked->device->clock;
    runtime_lock();
    trial made = checked->trials[key % TWIN_TRIALS];
    runtime_unlock();
    return made.key == key &&
           made.stamp <= stamp_read(made.is_unordered ? &clock->all_done : &clock->default_done) &&
           !log_has_news(checked->device->guard) && !checked->has_strayed &&
           !checked->device->guard->has_lost_a_launch;
}

/* Changes `found` if a trial has passed, and otherwise makes this launch one. */
static void consult_trials(ready_launch *launch, verdicts *known, const proof_launch *values,
                           verdict *found)
{
    twin *checked =
        twin_find(&launch->kernel->parts[launch->device->slot], kind_for_verdict(launch, *found));
    launch->trial_key = trial_key(known, values);
    if (checked && checked->is_ready && checked->loaded && !checked->plan.gap &&
        has_passed(checked, launch->trial_key)) {
        verdict_note_clean(known, values);
        *found = VERDICT_PROVED;
    }
}

static cupola_status judge(ready_launch *launch, verdict *found)
{
    verdicts *known = launch->kernel->parts[launch->device->slot].verdicts;
    *found = VERDICT_FULL;
    if (launch->kernel->module->guard == CUPOLA_GUARD_ALWAYS)
        return NULL;
    if (!known)
        TRY(may_wait(launch) ? verdicts_of(launch->kernel, launch->device, &known)
                             : status_would_wait());
    proof_room own[GUARD_ROOMS_ON_STACK];
    proof_room *rooms = known->pointer_count <= GUARD_ROOMS_ON_STACK
                            ? own
                            : calloc(known->pointer_count, sizeof *rooms);
    if (!rooms)
        return status_no_memory();
    const shape *s = &launch->shape;
    proof_launch values = {s->grid, s->block, (uint32_t)s->shared, launch->packed, rooms};
    bounds_find_rooms(launch, known->pointers, known->pointer_count, rooms);
    *found = verdict_reach(known, &values);
    if (*found != VERDICT_PROVED && known->is_repeatable)
        consult_trials(launch, known, &values, found);
    if (rooms != own)
        free(rooms);
    return NULL;
}

static void say_what_is_unchecked(const twin *checked)
{
    cupola_kernel *kernel = checked->kernel;
    const char *key = "unchecked", *name = kernel->signature->name;
    if ((checked->loaded && !checked->plan.gap) || !kernel_first_warning(kernel, key, strlen(key)))
        return;
    if (checked->loaded)
        hook_warn(
            "kernel %s is not checked where it %s, so a bad access there can go unseen or end "
            "the context. " GUARD_SILENCED,
            name, checked->plan.gap);
    else
        hook_warn("kernel %s runs unchecked, because %s. A bad access in it can go unseen or end "
                  "the context. " GUARD_SILENCED,
                  name, cupola_status_message(checked->failure));
}

static RARE cupola_status make_ready(const ready_launch *launch, unsigned kind, twin **checked)
{
    if (!may_wait(launch))
        return status_would_wait();
    TRY(device_enter(launch->device));
    TRY(twin_add(launch->kernel, launch->device, kind, checked));
    TRY(twin_load(*checked));
    say_what_is_unchecked(*checked);
    (*checked)->is_explained = true;
    return NULL;
}

static RARE cupola_status pass_large_block(const ready_launch *launch, const twin *checked)
{
    cupola_kernel *kernel = launch->kernel;
    const char *key = "large block";
    guard_note(kernel, CUPOLA_GUARD_UNCHECKED);
    if (kernel_first_warning(kernel, key, strlen(key)))
        hook_warn("kernel %s runs unchecked in blocks of over %u threads, because its checks need "
                  "too many registers. A bad access in it can go unseen or end the context. Use "
                  "smaller blocks. " GUARD_SILENCED,
                  kernel->signature->name, checked->most_threads);
    return NULL;
}

HOT cupola_status guard_choose_for(ready_launch *launch, verdict found)
{
    kernel_part *part = &launch->kernel->parts[launch->device->slot];
    unsigned kind = kind_for_verdict(launch, found);
    twin *checked = twin_find(part, kind);
    if (!checked || !checked->is_explained)
        TRY(make_ready(launch, kind, &checked));
    if (checked->loaded && dim3_volume(launch->shape.block) > checked->most_threads)
        return pass_large_block(launch, checked);
    bool is_whole = checked->loaded && !checked->plan.gap;
    guard_note(launch->kernel, !is_whole               ? CUPOLA_GUARD_UNCHECKED
                               : found == VERDICT_FULL ? CUPOLA_GUARD_CHECKED
                                                       : CUPOLA_GUARD_PARTLY_PROVED);
    if (!checked->loaded)
        return NULL;
    if (checked->attribute_changes != part->attribute_changes)
        TRY(twin_follow_attributes(checked));
    if (checked->plan.has_deep_stack && launch->device->info.is_gpu)
        TRY(stack_raise(launch->device, may_wait(launch)));
    launch->twin = checked;
    return NULL;
}

/* Whether any of the module's code could be waiting for the host, or for another kernel. Neither
 * can write shared memory, which is where most programs use `volatile`. */
static bool may_listen(const cupola_module *module)
{
    static const char *const signs[] = {".volatile", ".acquire", ".relaxed", ".cas.",
                                        ".exch.",    "membar",   "nanosleep"};
    bool found = !module->code->ptx;
    for (size_t i = 0; i < COUNT_OF(signs) && !found; i++)
        for (const char *at = module->code->ptx; !found && (at = strstr(at, signs[i])); at++)
            found = !starts_with(at, ".volatile.shared");
    return found;
}

static cupola_status load_for_any_stream(twin *expected)
{
    twin *plainer;
    TRY(twin_add(expected->kernel, expected->device, expected->kind & ~(unsigned)TWIN_COPIES,
                 &plainer));
    builder_start(plainer);
    TRY(twin_load(expected));
    return twin_load(plainer);
}

/* Loading a twin waits for the kernels that are running, and one of those could be waiting for that
 * twin. So before such a kernel starts, all the twins that are expected are loaded. */
static cupola_status load_expected_twins(const ready_launch *launch)
{
    if (!builder_has_twins() || !may_listen(launch->kernel->module))
        return NULL;
    if (!may_wait(launch))
        return status_would_wait();
    for (twin *expected; (expected = builder_retain_unloaded(launch->device));) {
        cupola_status status = load_for_any_stream(expected);
        cupola_module_release(expected->kernel->module);
        TRY(status);
    }
    return device_enter(launch->device);
}

static bool needs_no_twin(const ready_launch *launch)
{
    return !uses_twins(launch->device) || !dim3_volume(launch->shape.grid) ||
           guard_is_off(launch->kernel->module->guard, launch->request->flags);
}

cupola_status guard_choose(ready_launch *launch)
{
    verdict found;
    launch->twin = NULL;
    if (!launch->kernel->guarded && !(launch->request->flags & CUPOLA_LAUNCH_TRUSTED))
        TRY(load_expected_twins(launch));
    if (needs_no_twin(launch)) {
        guard_note(launch->kernel, launch->device->traits.checks_accesses ? CUPOLA_GUARD_CHECKED
                                                                          : CUPOLA_GUARD_UNCHECKED);
        return NULL;
    }
    TRY(judge(launch, &found));
    if (found != VERDICT_PROVED)
        return guard_choose_for(launch, found);
    guard_note(launch->kernel, CUPOLA_GUARD_PROVED);
    return NULL;
}
