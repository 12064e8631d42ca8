#include "backend/cpu/profile/count_lines.h"

#include <stdlib.h>

#include "backend/cpu/profile/warp_cost.h"
#include "backend/cpu/run/access.h"
#include "trace/recorder.h"

typedef struct line_counter {
    lane_code counting;
    const lane_code *usual;
    size_t table_count, function_count;
    /* For each worker and each of the module's functions: NULL, or counts by instruction. */
    line_counts *tables[];
} line_counter;

/* NULL when memory runs out, and for an op of the preamble, which most threads never run. */
static line_counts *counts_for(const batch *work, const cpu_op *op)
{
    line_counter *counter = work->job->counter;
    if (batch_op_index(work, op) < work->frame->function->preamble_ops)
        return NULL;
    code_place at = batch_blame(work, op);
    line_counts **table =
        &counter->tables[work->worker->number * counter->function_count + at.function->index];
    if (!*table && !(*table = calloc(at.function->instruction_count + 1, sizeof **table))) {
        grid_run_out_of_memory(work->job);
        return NULL;
    }
    return *table + smaller(at.instruction, at.function->instruction_count);
}

static void add_cost(access_cost *sum, access_cost more)
{
    sum->taken += more.taken;
    sum->needed += more.needed;
}

/* A generic address may lead to either memory, lane by lane. Local memory is always coalesced, and
 * constants have a cache of their own. */
static void count_access(const batch *work, const cpu_op *op, warp_span warp, uint32_t lanes,
                         line_counts *counts)
{
    warp_access access;
    uint32_t by_space[2] = {0};
    for (; lanes; lanes &= lanes - 1) {
        unsigned lane = (unsigned)__builtin_ctz(lanes);
        access.addresses[lane] = access_address(work, op, warp.first + lane);
        fault_space space = window_find(work, op->space, access.addresses[lane]).space;
        if (space == FAULT_GLOBAL || space == FAULT_SHARED)
            by_space[space == FAULT_SHARED] |= 1U << lane;
    }
    bool reads = op_loads(op);
    access.size = op->span;
    if ((access.lanes = by_space[0]))
        add_cost(&counts->accesses[reads ? GLOBAL_READS : GLOBAL_WRITES],
                 warp_count_sectors(&access));
    if ((access.lanes = by_space[1]))
        add_cost(&counts->accesses[reads ? SHARED_READS : SHARED_WRITES],
                 warp_count_passes(&access));
}

/* An access to a vector is several ops, of which the first stands for all. */
static bool starts_access(const cpu_op *op)
{
    return op->code >= OP_ATOMIC && op->code <= OP_STORE_64 && !op->part &&
           (op->space == SPACE_GENERIC || op->space == SPACE_SHARED);
}

static void count_and_run(batch *work, const cpu_op *op, cpu_register *to)
{
    line_counts *counts = counts_for(work, op);
    for (unsigned lane = work->first_lane; counts && lane < BATCH_LANES;) {
        warp_span warp = batch_warp(work, lane);
        uint32_t lanes = mask_slice(&work->active, warp.first, warp.count);
        counts->warp_steps++;
        counts->active_lanes += (unsigned)__builtin_popcount(lanes);
        if (starts_access(op))
            count_access(work, op, warp, lanes, counts);
        lane = mask_next(&work->active, warp.first + warp.count);
    }
    work->job->counter->usual->run[op->code](work, op, to);
}

bool count_lines_begin(grid_job *job)
{
    size_t functions = job->program->module_function_count;
    size_t tables = (size_t)job->workers * functions;
    line_counter *counter = calloc(1, sizeof *counter + tables * sizeof(line_counts *));
    if (!counter)
        return false;
    *counter = (line_counter){*job->code, job->code, tables, functions};
    for (unsigned code = OP_FIRST_PLAIN; code < OP_COUNT; code++)
        counter->counting.run[code] = count_and_run;
    job->counter = counter;
    job->code = &counter->counting;
    return true;
}

static void tell_of_line(const grid_job *job, ptx_source_line place, const line_counts *counts)
{
    if (!counts->warp_steps)
        return;
    text source = {0};
    if (place.file)
        image_source_line(job->module->code, place.file, (int)place.line, &source);
    recorder_add_line(cpu_module_kernel_name(job->module, job->program->entry->source->name),
                      site_of_line(place.file ? place.file : "PTX", (int)place.line),
                      text_string(&source), counts);
    text_destroy(&source);
}

/* Neighbouring instructions are mostly of one line, and are told together. */
static void tell_of_function(const grid_job *job, const ptx_function *function,
                             const line_counts *table)
{
    ptx_source_line last = {0};
    line_counts sum = {0};
    for (uint32_t i = 0; i <= function->instruction_count; i++) {
        if (!table[i].warp_steps)
            continue;
        ptx_source_line place = cpu_module_locate(job->module, function, i);
        if (place.file != last.file || place.line != last.line) {
            tell_of_line(job, last, &sum);
            last = place;
            sum = (line_counts){0};
        }
        line_counts_add(&sum, &table[i]);
    }
    tell_of_line(job, last, &sum);
}

void count_lines_end(grid_job *job)
{
    line_counter *counter = job->counter;
    for (size_t i = 0; counter && i < counter->table_count; i++) {
        if (counter->tables[i])
            tell_of_function(job, job->program->functions[i % counter->function_count]->source,
                             counter->tables[i]);
        free(counter->tables[i]);
    }
    free(counter);
}
