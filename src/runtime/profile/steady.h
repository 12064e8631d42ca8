/* Which pieces of work are brief, and take about the same time whenever they run. The timer needs
 * no event between two of those, as it can share out their time by what each usually takes. */
#ifndef RUNTIME_PROFILE_STEADY_H
#define RUNTIME_PROFILE_STEADY_H

#include "trace/trace.h"

#define STEADY_ENTRIES 1024

/* Start from zeros. Work is told apart by its name, site, grid and bytes. */
typedef struct steady_table {
    struct steady_entry {
        uint64_t key, usual;
        int confidence;
        unsigned estimates;
    } entries[STEADY_ENTRIES];
} steady_table;

/* The nanoseconds that it usually takes, or 0 if it is not known to be brief and steady. */
uint64_t steady_duration(steady_table *table, const trace_span *span);

/* Whether its time may be estimated on this occasion. Now and then it may not, so that a slow
 * change is followed. */
bool steady_may_estimate(steady_table *table, const trace_span *span);

/* It kept the device busy for at least this long, whatever stalls of the host are in its duration.
 * This comes before either of the next two. */
void steady_weigh(steady_table *table, const trace_span *span, uint64_t busy);

/* It was timed by itself. */
void steady_learn(steady_table *table, const trace_span *span);

/* Its duration is an estimate, such as its share of the time of a run. */
void steady_review(steady_table *table, const trace_span *span);

/* It went untimed. Work that ends each turn of a loop would otherwise never be timed again. */
void steady_doubt(steady_table *table, const trace_span *span);

#endif
