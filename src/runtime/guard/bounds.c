/* A pointer that came as a bare number is known only by where it points. At the seam of two
 * allocations that is ambiguous, since it may be the end of the first, or lie just before the
 * second for an index from 1; it may then reach both. Memory of other libraries is not checked.
 *
 * A loop passes the same few addresses each time, so each thread keeps its latest answers until any
 * memory is allocated or freed. */
#include "runtime/guard/bounds.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hot.h"
#include "base/numbers.h"
#include "runtime/memory/buffer.h"
#include "runtime/module/variables.h"

#define LOWEST_ADDRESS (8 * GIB) /* of any memory that a driver gives out */
#define ANSWERS 32

typedef struct answer {
    cupola_address address;
    uint64_t changes; /* count_changes(), before the search */
    const cupola_device *device;
    guard_region region;
    bool is_wild;
} answer;

guard_region bounds_of_nowhere(const cupola_device *device)
{
    /* A backend that binds its memory makes up its addresses. */
    uint64_t highest = DEVICE_HAS(device, bind) ? GUARD_OPEN.end : (uint64_t)1 << 56;
    return (guard_region){LOWEST_ADDRESS, highest, GUARD_NOBODY};
}

static guard_region whole(cupola_address start, size_t size)
{
    return (guard_region){start, start + size, start};
}

static guard_region region_of_buffer(const cupola_buffer *buffer)
{
    guard_region region = whole(buffer->extent.start, buffer->extent.size);
    region.owner = buffer->is_read_only ? GUARD_READ_ONLY : region.owner;
    return region;
}

/* `second`, and the allocation that ends where it starts, if there is one. */
static guard_region seam(const allocation *second)
{
    guard_region region = whole(second->start, second->size);
    allocation first;
    if (buffer_find(second->start - 1, &first) &&
        first.start + first.size + BOUNDS_SEAM >= second->start)
        region.start = first.start;
    return region;
}

guard_region bounds_of_address(cupola_address address, bool is_freed)
{
    allocation here, after;
    bool is_live = buffer_find(address, &here);
    if (!is_live && !is_freed)
        return GUARD_OPEN;
    if (buffer_find(address + BOUNDS_SEAM, &after) && after.start >= address)
        return seam(&after);
    if (is_live)
        return whole(here.start, here.size);
    bool is_end = buffer_find(address - 1, &here) && here.start + here.size == address;
    return (guard_region){is_end ? here.start : address, address, GUARD_FREED};
}

/* Every device address lies in a mapping of the process, if only one that reserves it. */
static bool is_unmapped(cupola_device *device, cupola_address address)
{
    unsigned char resident;
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    if (mincore((void *)(address / page * page), 1, &resident) == 0 || errno != ENOMEM)
        return false;
    cupola_address start;
    size_t size;
    cupola_status status = DEVICE_CALL(device, find_range, address, &start, &size);
    bool is_unknown = status;
    cupola_status_destroy(status);
    return is_unknown;
}

static INLINED uint64_t count_changes(void)
{
    return pool_changes + variable_changes;
}

static RARE void search(cupola_device *device, cupola_address address, answer *kept)
{
    *kept = (answer){address, count_changes(), device, .region = bounds_of_nowhere(device)};
    if (address < GUARD_FIRST_ADDRESS || address >= kept->region.end)
        return;
    cupola_address start;
    size_t size = variable_find(address, &start);
    kept->region = size ? whole(start, size) : bounds_of_address(address, false);
    if (kept->region.owner == GUARD_NOBODY && pool_holds(device, address))
        kept->region = bounds_of_address(address, true);
    kept->is_wild = kept->region.owner == GUARD_NOBODY && device_try_enter(device) &&
                    is_unmapped(device, address - 1) && is_unmapped(device, address + BOUNDS_SEAM);
}

static const answer *recall(cupola_device *device, cupola_address address)
{
    static _Thread_local answer answers[ANSWERS];
    answer *kept = &answers[(hash_mix(0, address) >> 19) % ANSWERS];
    if (kept->address != address || kept->changes != count_changes() || kept->device != device)
        search(device, address, kept);
    return kept;
}

proof_room bounds_find_room(cupola_device *device, cupola_address word)
{
    const answer *found = recall(device, word);
    const guard_region *region = &found->region;
    if (found->is_wild || word < region->start || word > region->end)
        return (proof_room){0};
    return (proof_room){.before = word - region->start, .after = region->end - word};
}

static bool is_declared_pointer(const cupola_signature *signature, uint32_t offset)
{
    for (uint32_t i = 0; i < signature->param_count; i++)
        if (signature->params[i].offset == offset)
            return signature->params[i].kind == CUPOLA_PARAM_POINTER;
    return false;
}

static cupola_address word_at(const ready_launch *launch, uint32_t offset)
{
    cupola_address word = 0;
    if (offset + sizeof word <= launch->kernel->signature->packed_size)
        memcpy(&word, launch->packed + offset, sizeof word);
    return word;
}

/* A word that points nowhere may be a number, unless the kernel declares it as a pointer. */
static guard_region bounds_of_param(const ready_launch *launch, uint32_t offset)
{
    cupola_address word = word_at(launch, offset);
    for (uint32_t i = 0; i < launch->plan->slot_count; i++) {
        allocation mirror;
        if (launch->plan->slots[i].offset != offset)
            continue;
        const cupola_arg *arg = &launch->args[i];
        if (arg->kind == CUPOLA_ARG_BUFFER)
            return region_of_buffer(arg->buffer);
        if (arg_is_transfer(arg) && buffer_find(word, &mirror))
            return whole(mirror.start, mirror.size);
        break;
    }
    const answer *found = recall(launch->device, word);
    bool is_wild = found->is_wild && is_declared_pointer(launch->kernel->signature, offset);
    return is_wild ? (guard_region){0} : found->region;
}

typedef struct index_range {
    int64_t least, most;
} index_range;

/* `bytes` / `scale`, rounded down. Beyond what any index can reach, the exact answer is of no use.
 */
static int64_t in_elements(__int128 bytes, uint32_t scale)
{
    const int64_t far = (int64_t)1 << 50;
    int64_t near = bytes < -far ? -far : bytes > far ? far : (int64_t)bytes;
    return near / scale - (near % scale < 0);
}

static void narrow(index_range *good, const guard_indexing *use, cupola_address word,
                   const guard_region *region)
{
    __int128 before = (__int128)word + use->low - region->start;
    __int128 after = (__int128)region->end - word - use->high;
    int64_t least = -in_elements(before, use->scale), most = in_elements(after, use->scale);
    good->least = least > good->least ? least : good->least;
    good->most = most < good->most ? most : good->most;
    if ((word + (uint64_t)use->aligned) & (use->alignment - 1) ||
        (use->writes && region->owner == GUARD_READ_ONLY))
        good->most = INT64_MIN;
}

static guard_limit limit_of(const ready_launch *launch, const guard_twin *plan,
                            const guard_limit_rule *rule, const guard_region *regions)
{
    index_range good = {rule->is_signed ? INT32_MIN : 0, rule->is_signed ? INT32_MAX : UINT32_MAX};
    for (const guard_indexing *use = rule->uses; use < rule->uses + rule->count; use++)
        narrow(&good, use, word_at(launch, plan->pointers[use->pointer]), &regions[use->pointer]);
    if (good.least > good.most)
        return (guard_limit){.least = 1, .most = 0};
    return (guard_limit){(uint32_t)good.least, (uint32_t)good.most};
}

HOT void bounds_of_params(const ready_launch *launch, const guard_twin *plan, guard_header *header)
{
    guard_region *regions = (guard_region *)(header + 1);
    guard_limit *limits = (guard_limit *)(regions + plan->pointer_count);
    for (uint32_t i = 0; i < plan->pointer_count; i++)
        regions[i] = bounds_of_param(launch, plan->pointers[i]);
    for (uint32_t i = 0; i < plan->limit_count; i++)
        limits[i] = limit_of(launch, plan, &plan->limits[i], regions);
}
