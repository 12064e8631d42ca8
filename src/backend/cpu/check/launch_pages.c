/* One launch's history of the global memory that it touches. At the end that is the record of what
 * the launch really read and wrote, which is compared with the work of other streams. */
#include "backend/cpu/check/state.h"

#include "backend/cpu/shadow/stream_uses.h"
#include "backend/cpu/shadow/unwritten.h"

#include <sched.h>
#include <stdio.h>

/* With the memory itself and what ../shadow/ keeps, this comes to less than eight times a page. */
#define PAGE_ALLOWANCE (5 * PAGE_BYTES)

static void *make_page(void *context, uintptr_t number, bool is_leaf)
{
    worker_watch *worker = context;
    size_t size = is_leaf ? sizeof(watched_page) : sizeof(page_table);
    watched_page *page = shadow_pool_take(&worker->lists.pool, size, LINE_BYTES);
    if (page)
        memset(page, 0, size);
    if (!page || !is_leaf)
        return page;
    if (worker->launch->level == WATCH_ALL && !(page->state = page_state_make(number)))
        return NULL;
    for (unsigned i = 0; page->state && i < PAGE_LINES; i++)
        page->has_unwritten |= unwritten_among(&page->state->unwritten[i], UINT64_MAX) != 0;
    page->number = number;
    page->older = worker->newest;
    worker->lists.allowance += PAGE_ALLOWANCE;
    return worker->newest = page;
}

watched_page *launch_page_find(worker_watch *worker, uintptr_t number)
{
    return page_table_find(&worker->launch->pages, number, make_page, worker);
}

void launch_page_wait(watched_page *page)
{
    for (unsigned turns = 1; atomic_load_explicit(&page->is_locked, memory_order_relaxed) ||
                             atomic_exchange_explicit(&page->is_locked, true, memory_order_acquire);
         turns++)
        if (turns % 1024 == 0)
            sched_yield();
}

/* The block may be one that another thread of this launch has freed. */
void watch_allocation(batch *work, const uint8_t *host, size_t size)
{
    block_watch *block = work->watch->block;
    if (block->launch->level == WATCH_ALL)
        block->order.out_of_memory |= !unwritten_mark(host, size);
    for (unsigned share; size; host += share, size -= share) {
        watched_page *page = launch_page(block->worker, page_of(host));
        share = line_share(host, size);
        block->order.out_of_memory |= !page;
        if (!page)
            return;
        launch_page_lock(page);
        page->has_unwritten = page->state != NULL;
        line_forget(&page->lines[line_of(host)], line_bytes(host, share));
        launch_page_unlock(page);
    }
}

typedef struct launch_comparison {
    grid_job *job;
    watched_page *page;
    const stream_work *told; /* the last conflict was with this, in that allocation */
    region memory;
} launch_comparison;

static void find_culprit(const grid_job *job, line_history *line, unsigned byte, fault *found)
{
    for (const touch *made = line_touches(line), *end = made + line->count; made < end; made++) {
        if (!(made->bytes >> byte & 1) ||
            (found->access != FAULT_READ && !(made->manner & TOUCH_WRITES)))
            continue;
        ptx_source_line place = facts_locate(job->watch->facts, job->watch->kernel, made->site);
        found->is_anonymous = made->block == SOME_BLOCK;
        if (!found->is_anonymous) {
            unsigned thread = touch_thread(made, byte);
            found->thread = layout_thread(&job->layout, thread % job->layout.threads);
            found->block = layout_block(&job->layout, made->block, thread);
        }
        found->file = place.file;
        found->line = (int)place.line;
        found->line_is_nearest = place.is_nearest;
        return;
    }
}

static void report_conflict(void *context, const stream_conflict *conflict)
{
    launch_comparison *state = context;
    region *memory = &state->memory;
    if (state->told == conflict->earlier &&
        (uintptr_t)conflict->host - (uintptr_t)memory->host < memory->size)
        return;
    state->told = conflict->earlier;
    *memory = region_holding(conflict->host);
    fault found = {
        .kind = FAULT_UNORDERED,
        .access = conflict->access,
        .tolerated = true,
        .is_anonymous = true,
        .address = memory->start + ((uintptr_t)conflict->host - (uintptr_t)memory->host),
        .region = memory->start,
        .region_size = memory->size,
        .symbol = cpu_module_variable_name(state->job->module, memory->start),
    };
    find_culprit(state->job, &state->page->lines[line_of(conflict->host)],
                 (uintptr_t)conflict->host % LINE_BYTES, &found);
    text account = {0};
    stream_conflict_describe(conflict, &account);
    snprintf(found.detail, sizeof found.detail, "%s", text_string(&account));
    found.other.name_length =
        (uint32_t)smaller(strlen(conflict->earlier->name), strlen(found.detail));
    text_destroy(&account);
    grid_report(state->job, 0, &found);
}

/* Two streams may both update a counter, as two blocks may. */
static uint64_t only_updated(line_history *line)
{
    uint64_t updated = 0, stored = 0;
    for (const touch *made = line_touches(line), *end = made + line->count; made < end; made++) {
        updated |= made->manner & TOUCH_STRONG ? made->bytes : 0;
        stored |= (made->manner & (TOUCH_WRITES | TOUCH_ATOMIC)) == TOUCH_WRITES ? made->bytes : 0;
    }
    return line->written & updated & ~stored;
}

static void compare_page(stream_visit *visit, watched_page *page, bool has_atomics)
{
    const watched_page *next = page->older ? page->older : page;
    uint64_t bytes[FAULT_ATOMIC + 1][PAGE_LINES];
    __builtin_prefetch(next->state);
    for (unsigned i = 0; i < PAGE_LINES; i++) {
        line_history *line = &page->lines[i];
        __builtin_prefetch(&next->lines[i]);
        bytes[FAULT_READ][i] = line->touched & ~line->written;
        bytes[FAULT_ATOMIC][i] = has_atomics && line->written ? only_updated(line) : 0;
        bytes[FAULT_WRITE][i] = line->written & ~bytes[FAULT_ATOMIC][i];
    }
    for (fault_access access = FAULT_READ; access <= FAULT_ATOMIC; access++)
        stream_uses_add(visit, page->number, access, bytes[access]);
}

cupola_status launch_pages_compare_streams(grid_job *job)
{
    const launch_watch *watch = job->watch;
    const launch_origin *origin = job->launch->origin;
    launch_comparison state = {.job = job};
    stream_visit visit = {.tell = report_conflict, .context = &state};
    char what[96] = "an array operation";
    if (!origin || origin->is_programs)
        snprintf(what, sizeof what, "kernel %s",
                 cpu_module_kernel_name(job->module, job->program->entry->source->name));
    stream_uses_begin(&visit, job->module->device->ordinal, job->launch->stream, what,
                      origin ? origin->file : NULL, origin ? origin->line : 0);
    for (int i = 0; i < watch->worker_count; i++)
        for (state.page = watch->workers[i] ? watch->workers[i]->newest : NULL; state.page;
             state.page = state.page->older)
            compare_page(&visit, state.page, watch->facts->has_atomics);
    return stream_uses_end(&visit);
}
