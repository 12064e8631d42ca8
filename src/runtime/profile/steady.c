/* Confidence grows by one with each time that is as expected, and falls by many with one that is
 * not. So work that varies is never trusted, and one stall of the host ends no trust.
 *
 * Work may also be brief nearly always, and now and then very long. In a run, the others would be
 * charged with most of that. So work that takes N times its usual time counts as N surprises, and
 * is timed by itself until about 16 N more have been as expected. */
#include "runtime/profile/steady.h"

#include "base/numbers.h"

/* For longer work an event's cost hardly shows. */
#define LONGEST_NANOSECONDS 100000
#define JITTER_NANOSECONDS 2000
#define TRUSTED 32
#define MOST_CONFIDENCE 64
#define SURPRISE 16
#define MOST_SURPRISES 65536
#define MOST_ESTIMATES 15 /* in a row */

static struct steady_entry *find(steady_table *table, const trace_span *span, uint64_t *key)
{
    *key = hash_mix(hash_mix((uintptr_t)span->name, span->blocks), span->bytes);
    *key = hash_mix(hash_mix(*key, (uintptr_t)span->site), 0);
    return &table->entries[(*key >> 19) % STEADY_ENTRIES];
}

uint64_t steady_duration(steady_table *table, const trace_span *span)
{
    uint64_t key;
    const struct steady_entry *entry = find(table, span, &key);
    bool is_trusted = entry->key == key && entry->confidence >= TRUSTED;
    return is_trusted && entry->usual <= LONGEST_NANOSECONDS ? entry->usual : 0;
}

bool steady_may_estimate(steady_table *table, const trace_span *span)
{
    uint64_t key;
    return steady_duration(table, span) &&
           ++find(table, span, &key)->estimates % (MOST_ESTIMATES + 1);
}

static void judge(struct steady_entry *entry, bool is_expected)
{
    if (is_expected)
        entry->confidence += entry->confidence < MOST_CONFIDENCE;
    else if (entry->confidence > 0)
        entry->confidence = entry->confidence > SURPRISE ? entry->confidence - SURPRISE : 0;
}

void steady_weigh(steady_table *table, const trace_span *span, uint64_t busy)
{
    uint64_t key;
    struct steady_entry *entry = find(table, span, &key);
    uint64_t surprises = busy / (entry->usual + JITTER_NANOSECONDS);
    int left = MOST_CONFIDENCE - SURPRISE * (int)smaller(surprises, MOST_SURPRISES);
    if (entry->key == key && left < entry->confidence)
        entry->confidence = left;
}

void steady_learn(steady_table *table, const trace_span *span)
{
    uint64_t key, took = span->duration;
    struct steady_entry *entry = find(table, span, &key);
    if (entry->key != key)
        *entry = (struct steady_entry){key, .usual = took};
    uint64_t apart = larger(took, entry->usual) - smaller(took, entry->usual);
    bool is_expected = apart <= entry->usual / 4 + JITTER_NANOSECONDS;
    judge(entry, is_expected);
    if (is_expected || entry->confidence <= 0)
        entry->usual = is_expected ? (3 * entry->usual + took) / 4 : took;
}

/* What was timed alone had an event's cost in it, which is over half of the shortest times. */
void steady_review(steady_table *table, const trace_span *span)
{
    uint64_t key;
    struct steady_entry *entry = find(table, span, &key);
    if (entry->key == key)
        judge(entry, 4 * span->duration >= entry->usual && 2 * span->duration <= 3 * entry->usual);
}

void steady_doubt(steady_table *table, const trace_span *span)
{
    uint64_t key;
    struct steady_entry *entry = find(table, span, &key);
    if (entry->key == key)
        judge(entry, false);
}
