#include "base/map.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

struct map_slot {
    const void *key; /* NULL in an empty slot */
    size_t key_size;
    uint64_t hash;
    void *value;
};

/* The last step brings every bit into those that choose a slot. */
uint64_t hash_bytes(const void *bytes, size_t size)
{
    const unsigned char *at = bytes, *end = at + size;
    uint64_t hash = hash_mix(0, size), word = 0;
    for (; end - at >= (ptrdiff_t)sizeof word; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = hash_mix(hash, word);
    }
    for (word = 0; at < end; at++)
        word = word << 8 | *at;
    return hash_mix(hash_mix(hash, word), 0);
}

/* The slot that holds the key, or the empty one where it belongs. */
static struct map_slot *probe(const map *table, const void *key, size_t key_size, uint64_t hash)
{
    for (size_t i = hash;; i++) {
        struct map_slot *slot = &table->slots[i & (table->capacity - 1)];
        if (!slot->key || (slot->hash == hash && slot->key_size == key_size &&
                           memcmp(slot->key, key, key_size) == 0))
            return slot;
    }
}

static bool grow(map *table)
{
    map grown = {.count = table->count, .capacity = table->capacity ? table->capacity * 2 : 16};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < table->capacity; i++) {
        const struct map_slot *slot = &table->slots[i];
        if (slot->key)
            *probe(&grown, slot->key, slot->key_size, slot->hash) = *slot;
    }
    free(table->slots);
    *table = grown;
    return true;
}

void *map_get(const map *table, const void *key, size_t key_size)
{
    return table->count ? probe(table, key, key_size, hash_bytes(key, key_size))->value : NULL;
}

bool map_put(map *table, const void *key, size_t key_size, void *value)
{
    if (table->count >= table->capacity / 2 && !grow(table))
        return false;
    uint64_t hash = hash_bytes(key, key_size);
    struct map_slot *slot = probe(table, key, key_size, hash);
    table->count += !slot->key;
    *slot = (struct map_slot){key, key_size, hash, value};
    return true;
}

/* The slots after it are put back one by one, since a search for them may have passed over it. */
void map_remove(map *table, const void *key, size_t key_size)
{
    struct map_slot *slot =
        table->count ? probe(table, key, key_size, hash_bytes(key, key_size)) : NULL;
    if (!slot || !slot->key)
        return;
    *slot = (struct map_slot){0};
    table->count--;
    for (size_t i = (size_t)(slot - table->slots) + 1;; i++) {
        struct map_slot *next = &table->slots[i & (table->capacity - 1)], moved = *next;
        if (!moved.key)
            return;
        *next = (struct map_slot){0};
        *probe(table, moved.key, moved.key_size, moved.hash) = moved;
    }
}

void map_destroy(map *table)
{
    free(table->slots);
    *table = (map){0};
}
