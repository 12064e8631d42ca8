/* A device's table of allocations, in which a twin looks up the pointers that it loads. */
#ifndef RUNTIME_GUARD_TABLE_H
#define RUNTIME_GUARD_TABLE_H

#include "ptx/guard/guard.h"
#include "runtime/guard/area.h"

typedef struct entry_list {
    guard_entry *items;
    size_t count, capacity;
} entry_list;

/* A table as it lies on the device. */
typedef struct table_place {
    cupola_address address;
    uint32_t count;
    uint64_t digest; /* of its entries */
    uint64_t number; /* from 1; unlike its address, no later table has the same */
} table_place;

#define TABLE_RECENT 8

/* Start from {0}, and initialise the lock. */
typedef struct allocation_table {
    pthread_mutex_t lock;
    uint64_t changes;       /* pool_changes, as far as they are in it; 0 until it is first made */
    entry_list base, delta; /* the second lies over the first */
    area memory;
    size_t used;
    uint64_t sent_count;
    table_place base_place, current, recent[TABLE_RECENT];
} allocation_table;

/* Brings the table up to date, and keeps `current` valid until table_leave, before which the work
 * that uses it must be queued. Unless it `may_wait`, it may give CUPOLA_ERROR_WOULD_WAIT. */
MUST_USE cupola_status table_enter(allocation_table *table, cupola_device *device, bool may_wait);
void table_leave(allocation_table *table);

#define TABLE_STUB_ENTRIES 3

/* A guard_table with room for the entries below. */
typedef struct table_stub {
    guard_answers recent;
    guard_entry entries[TABLE_STUB_ENTRIES];
} table_stub;

/* The entries of a table that knows of no allocation, or that leads to `next` if that is set. Gives
 * their count. */
uint32_t table_make_stub(const cupola_device *device, const table_place *next,
                         guard_entry entries[TABLE_STUB_ENTRIES]);

#endif
