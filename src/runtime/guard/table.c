/* Keeping the table up to date at a cost that does not grow with the number of allocations.
 *
 * A kernel that is queued must go on seeing the allocations that were alive at its launch, so a
 * table's entries on the device are never changed. Each new one is written after the last, and when
 * their memory is full, one wait for the device frees all of it.
 *
 * A table is a sorted list of address ranges, and one can be *laid over* another: where the upper
 * says GUARD_DEEPER, the lower shows through. The blocks that were allocated or freed since the
 * last launch make a small patch, which is laid over the *delta*. Only that goes to the device,
 * where it lies over the *base*. When the delta has grown, it is merged into the base. */
#include "runtime/guard/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/numbers.h"
#include "runtime/guard/bounds.h"

#define MOST_DELTA 256 /* entries; so small a base needs no delta */
#define LEAST_MEMORY (16 * MIB)

static const guard_region see_through = {.owner = GUARD_DEEPER};

typedef struct change_list {
    pool_change *items;
    size_t count, capacity;
    bool failed;
} change_list;

/* A place where the answer may differ from that just below. */
typedef struct edge {
    uint64_t address;
    int changed, freed; /* how many more changed blocks, and freed ones, cover what follows */
} edge;

/* It replaces the entries that do not start before it, and is dropped if it changes nothing. */
static bool add_entry(entry_list *list, uint64_t from, guard_region region)
{
    while (list->count && list->items[list->count - 1].from >= from)
        list->count--;
    if (list->count && memcmp(&list->items[list->count - 1].region, &region, sizeof region) == 0)
        return true;
    if (!LIST_RESERVE(list->items, list->capacity, list->count + 1))
        return false;
    list->items[list->count++] = (guard_entry){from, region};
    return true;
}

static void clear(entry_list *list)
{
    free(list->items);
    *list = (entry_list){0};
}

/* Replaces `lower` by what shows with `upper` laid over it. An empty list is see-through. */
static bool lay_over(const entry_list *upper, entry_list *lower)
{
    entry_list both = {0};
    guard_region above = see_through, below = see_through;
    bool is_whole = add_entry(&both, 0, see_through);
    for (size_t i = 0, k = 0; is_whole && (i < upper->count || k < lower->count);) {
        uint64_t from = smaller(i < upper->count ? upper->items[i].from : UINT64_MAX,
                                k < lower->count ? lower->items[k].from : UINT64_MAX);
        if (i < upper->count && upper->items[i].from == from)
            above = upper->items[i++].region;
        if (k < lower->count && lower->items[k].from == from)
            below = lower->items[k++].region;
        is_whole = add_entry(&both, from, above.owner == GUARD_DEEPER ? below : above);
    }
    clear(lower);
    *lower = both;
    return is_whole;
}

static void add_change(change_list *list, pool_change change)
{
    list->failed |= !LIST_RESERVE(list->items, list->capacity, list->count + 1);
    if (!list->failed)
        list->items[list->count++] = change;
}

static void add_live(void *list, const cupola_buffer *buffer)
{
    add_change(list, (pool_change){.start = buffer->extent.start, .size = buffer->block.size});
}

static void add_held(void *list, const pool_block *held)
{
    add_change(list, (pool_change){held->start, held->size, .is_held = true});
}

/* If too much has happened to be told, it lists all that there is, and gives false. */
static bool list_changes(allocation_table *table, cupola_device *device, change_list *list)
{
    runtime_lock();
    uint64_t now = pool_changes;
    bool is_told = table->changes && now - table->changes <= POOL_CHANGES_KEPT;
    for (uint64_t number = table->changes; is_told && number < now; number++)
        add_change(list, pool_change_at(number));
    if (!is_told) {
        buffers_visit(add_live, list);
        pool_visit(device, add_held, list);
    }
    runtime_unlock();
    table->changes = now;
    return is_told;
}

static int by_start_then_age(const void *left, const void *right)
{
    const pool_change *a = left, *b = right;
    if (a->start != b->start)
        return a->start > b->start ? 1 : -1;
    return (a->number > b->number) - (a->number < b->number);
}

static int by_address(const void *left, const void *right)
{
    const edge *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

#define EDGES_OF_A_BLOCK 6

/* A block bears on its own addresses, on the seam before it, and on a neighbour's start. */
static void list_edges(cupola_device *device, const pool_change *block, bool is_freed,
                       edge edges[EDGES_OF_A_BLOCK])
{
    uint64_t start = block->start, end = start + block->size;
    allocation found;
    bool next_is_live = buffer_find(end, &found);
    bool next_is_freed = !next_is_live && buffer_find(start, &found) &&
                         found.start + found.size == end && pool_holds(device, end);
    edges[0] = (edge){start - BOUNDS_SEAM, .changed = 1};
    edges[1] = (edge){.address = start, .freed = is_freed};
    edges[2] = (edge){.address = start + 1};
    edges[3] = (edge){.address = larger(end - BOUNDS_SEAM, start)};
    edges[4] = (edge){.address = end, .freed = next_is_freed - is_freed};
    edges[5] =
        (edge){end + (next_is_live || next_is_freed), .changed = -1, .freed = -next_is_freed};
}

static bool add_edges(const edge *edges, size_t count, entry_list *patch)
{
    bool is_whole = true;
    int changed = 0, freed = 0;
    for (const edge *at = edges; is_whole && at < edges + count; at++) {
        changed += at->changed;
        freed += at->freed;
        if (at + 1 == edges + count || at[1].address != at->address)
            is_whole = add_entry(patch, at->address,
                                 changed ? bounds_of_address(at->address, freed) : see_through);
    }
    return is_whole;
}

/* Of the changes to one block, the last says whether it is now free. */
static bool make_patch(cupola_device *device, change_list *changes, entry_list *patch)
{
    if (!changes->count)
        return true;
    edge *edges = calloc(changes->count, sizeof(edge[EDGES_OF_A_BLOCK]));
    if (!edges)
        return false;
    qsort(changes->items, changes->count, sizeof(pool_change), by_start_then_age);
    size_t count = 0;
    for (const pool_change *at = changes->items, *last = at + changes->count - 1; at <= last;
         at++) {
        bool is_last = at == last || at[1].start != at->start;
        if (is_last || at[1].size != at->size) {
            list_edges(device, at, is_last && at->is_held, edges + count);
            count += EDGES_OF_A_BLOCK;
        }
    }
    qsort(edges, count, sizeof *edges, by_address);
    bool is_whole = add_edges(edges, count, patch);
    free(edges);
    return is_whole;
}

uint32_t table_make_stub(const cupola_device *device, const table_place *next,
                         guard_entry entries[TABLE_STUB_ENTRIES])
{
    guard_region nowhere = bounds_of_nowhere(device);
    entries[0] = (guard_entry){0, nowhere};
    entries[1] = (guard_entry){GUARD_FIRST_ADDRESS, GUARD_OPEN};
    entries[2] = (guard_entry){nowhere.end, nowhere};
    uint32_t count = next ? 1 : 3;
    if (next)
        entries[0].region = (guard_region){next->address, next->count, GUARD_DEEPER};
    return count;
}

static bool start_afresh(allocation_table *table, const cupola_device *device)
{
    guard_entry stub[TABLE_STUB_ENTRIES];
    uint32_t count = table_make_stub(device, NULL, stub);
    clear(&table->base);
    clear(&table->delta);
    table->base_place = (table_place){0};
    return lay_over(&(entry_list){.items = stub, .count = count}, &table->base);
}

static bool take_in_changes(allocation_table *table, cupola_device *device)
{
    change_list changes = {0};
    entry_list patch = {0};
    bool is_whole = (list_changes(table, device, &changes) || start_afresh(table, device)) &&
                    !changes.failed && make_patch(device, &changes, &patch) &&
                    lay_over(&patch, &table->delta);
    if (is_whole && (table->delta.count > MOST_DELTA || table->base.count < MOST_DELTA)) {
        is_whole = lay_over(&table->delta, &table->base);
        clear(&table->delta);
        table->base_place = (table_place){0};
    }
    free(changes.items);
    clear(&patch);
    return is_whole;
}

static size_t size_on_device(const entry_list *list)
{
    return sizeof(guard_table) + list->count * sizeof(guard_entry);
}

/* A loop that makes and frees the same arrays on each turn comes back to the same few tables. */
static cupola_status send(allocation_table *table, cupola_device *device, const entry_list *list,
                          table_place *place)
{
    size_t size = list->count * sizeof(guard_entry);
    guard_entry *entries = malloc(size);
    if (!entries)
        return status_no_memory();
    for (size_t i = 0; i < list->count; i++) {
        entries[i] = list->items[i];
        if (entries[i].region.owner == GUARD_DEEPER)
            entries[i].region =
                (guard_region){table->base_place.address, table->base_place.count, GUARD_DEEPER};
    }
    uint64_t digest = hash_bytes(entries, size);
    table_place *recent = &table->recent[digest % TABLE_RECENT];
    cupola_status status = NULL;
    if (!recent->address || recent->digest != digest) {
        *recent = (table_place){table->memory.address + table->used, (uint32_t)list->count, digest,
                                ++table->sent_count};
        table->used += size_on_device(list);
        status = gate_write_aside(device, recent->address + sizeof(guard_table), entries, size);
    }
    *place = *recent;
    free(entries);
    return status;
}

/* The memory starts as zeros, so no table's recent answers need be sent. */
static cupola_status make_room(allocation_table *table, cupola_device *device)
{
    size_t base = size_on_device(&table->base), delta = size_on_device(&table->delta);
    if (table->used + delta + (table->base_place.address ? 0 : base) <= table->memory.size)
        return NULL;
    if (table->memory.size)
        TRY(DEVICE_CALL(device, synchronize));
    table->used = 0;
    table->base_place = (table_place){0};
    memset(table->recent, 0, sizeof table->recent);
    cupola_status status = NULL;
    if (table->memory.size < 2 * base + LEAST_MEMORY / 2) {
        area_destroy(device, &table->memory);
        status = area_create(device, 4 * base + LEAST_MEMORY, false, &table->memory);
    }
    if (!status)
        status = gate_write_aside(device, table->memory.address, NULL, table->memory.size);
    if (status)
        area_destroy(device, &table->memory);
    return status;
}

static cupola_status update(allocation_table *table, cupola_device *device)
{
    if (!take_in_changes(table, device))
        return status_no_memory();
    TRY(make_room(table, device));
    if (!table->base_place.address)
        TRY(send(table, device, &table->base, &table->base_place));
    table->current = table->base_place;
    return table->delta.count ? send(table, device, &table->delta, &table->current) : NULL;
}

cupola_status table_enter(allocation_table *table, cupola_device *device, bool may_wait)
{
    if ((may_wait ? pthread_mutex_lock : pthread_mutex_trylock)(&table->lock))
        return status_would_wait();
    if (table->changes == pool_changes)
        return NULL;
    cupola_status status = may_wait ? update(table, device) : status_would_wait();
    if (status && may_wait) {
        table->changes = 0;
        memset(table->recent, 0, sizeof table->recent);
    }
    if (status)
        table_leave(table);
    return status;
}

void table_leave(allocation_table *table)
{
    pthread_mutex_unlock(&table->lock);
}
