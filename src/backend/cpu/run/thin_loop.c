/* Moves the threads that are left in a thin loop (backend/cpu/thin_loop.h) from their lanes to
 * cells, has them run, and parks each where it has got to.
 *
 * The batches of a large block keep in step through a loop that has meetings. So they leave their
 * lanes together, once all those that are in the loop have met at its jump back. */
#include "backend/cpu/run/thin_loop.h"

#include "backend/cpu/run/block_group.h"

#include <stdlib.h>

#define MOST_CELLS 16384         /* of all the threads together */
#define STEPS_TO_PAUSE (1 << 18) /* for each thread */
#define STEPS_IN_TICK 1024

typedef struct members {
    batch *batches[GROUP_BATCHES];
    unsigned count;
} members;

static bool find_members(batch *work, const cpu_op *turn, members *found)
{
    const cpu_op *first = work->frame->function->ops + turn->target;
    uint64_t threads = mask_count(work->active);
    *found = (members){{work}, 1};
    for (uint32_t i = 0; work->keeps_step && i < work->layout->group_batches; i++) {
        batch *other = work->group->batches[i];
        if (!other->meeting || other->frame->function != work->frame->function ||
            other->meeting < first || other->meeting > turn)
            continue;
        if (other->meeting != turn || other->is_held)
            return false;
        found->batches[found->count++] = other;
        threads += mask_count(other->active);
    }
    return threads * turn->loop->cell_count <= MOST_CELLS;
}

static cpu_register *register_of(const batch *work, const thin_cell *cell)
{
    return batch_source(work, &(cpu_op){.from = {cell->source}}, 0);
}

static void fill_cell(batch *work, const thin_cell *cell, unsigned index, const thin_thread *first,
                      const thin_thread *end)
{
    cpu_register *from = cell->invariant ? work->worker->scratch : register_of(work, cell);
    if (cell->invariant)
        work->code->run[cell->invariant->code](work, cell->invariant, from);
    if (cell->kind != REGISTER_PREDICATE && from->shape == SHAPE_UNIFORM) {
        for (const thin_thread *thread = first; thread < end; thread++)
            thread->cells[index] = from->terms[0];
        return;
    }
    for (const thin_thread *thread = first; thread < end; thread++)
        thread->cells[index] = register_value(work, from, cell->kind, thread->lane);
}

static void enter(thin_run *run, batch *work, const thin_loop *loop)
{
    const thin_thread *first = run->entered + run->left.count;
    EACH_LANE (lane, &work->active) {
        uint32_t i = run->left.count++;
        run->entered[i] = (thin_thread){run->cells + (size_t)i * loop->cell_count,
                                        run->steps + loop->step_count - 1, work, lane};
        run->threads[i] = &run->entered[i];
    }
    for (unsigned i = 0; i < loop->cell_count; i++)
        if (loop->cells[i].is_input)
            fill_cell(work, &loop->cells[i], i, first, run->entered + run->left.count);
}

static void empty_cell(batch *work, const thin_cell *cell, unsigned index, const thin_thread *first,
                       const thin_thread *end)
{
    cpu_register *to = register_of(work, cell);
    if (cell->kind == REGISTER_PREDICATE) {
        for (const thin_thread *thread = first; thread < end; thread++) {
            uint64_t *word = &to->bits.words[thread->lane / 64], bit = 1ULL << thread->lane % 64;
            *word = (uint32_t)thread->cells[index] ? *word | bit : *word & ~bit;
        }
        return;
    }
    if (to->view != register_lanes(to))
        work->code->spread(work, to, cell->kind == REGISTER_64);
    register_set_varying(to);
    for (const thin_thread *thread = first; thread < end; thread++)
        register_put(to, cell->kind, thread->lane, thread->cells[index]);
}

/* Parks the threads from `first` that are in one place of one batch, and gives the next. A thread
 * that was paused is at a jump back, which it has yet to make. */
static const thin_thread *leave(const thin_loop *loop, const thin_thread *first,
                                const thin_thread *last)
{
    batch *work = first->work;
    const cpu_function *function = work->frame->function;
    const cpu_op *at = function->ops + first->at->own.origin;
    at = first->at->own.codes[false] == STEP_TURN ? function->ops + at->target : at;
    lane_mask lanes = {0};
    const thin_thread *end = first;
    for (; end <= last && end->work == work && end->at == first->at; end++)
        mask_add(&lanes, end->lane);
    for (unsigned i = 0; i < loop->cell_count; i++)
        if (loop->cells[i].is_written && slot_is_live(function, at, loop->cells[i].slot))
            empty_cell(work, &loop->cells[i], i, first, end);
    batch_park(work, (path){lanes, work->frame, batch_op_index(work, at), PATH_READY, 0});
    work->meeting = NULL;
    return end;
}

/* Makes that many turns, from the loop's jump back. False if the thread has left the loop.
 *
 * A strip is cut short because the loop is about to end, or because strips do not suit it. Steps go
 * on from there, for twice as many turns each time, so that failed strips cost little. */
static bool run_alone(thin_run *run, const lane_code *code, const thin_loop *loop,
                      thin_thread *thread, uint32_t turns)
{
    thin_queue alone = {&thread, 1};
    for (uint32_t by_steps = STRIP_LANES / 2; turns && alone.count && !run->failed;) {
        uint32_t wanted = (uint32_t)smaller(turns, STRIP_LANES), made = 0;
        if (loop->strip.ops && wanted >= loop->strip.least_turns)
            made = code->run_strip(run, &loop->strip, thread, wanted);
        run->turns += made;
        run->credit += made;
        turns -= made;
        if (made == wanted)
            continue;
        made = (uint32_t)smaller(turns, by_steps);
        code->run_steps(run, &alone, thread->at, false, made);
        turns -= made;
        run->credit -= alone.count ? made : 0;
        by_steps *= 2;
    }
    return alone.count;
}

static void run_apart(thin_run *run, const lane_code *code, const thin_loop *loop, uint32_t turns)
{
    uint32_t staying = 0;
    for (uint32_t i = 0; i < run->left.count && !run->failed; i++)
        if (run_alone(run, code, loop, run->threads[i], turns))
            run->threads[staying++] = run->threads[i];
    run->left.count = staying;
}

/* From the jump back, until those that stay are there again. */
static void turn_in_step(thin_run *run, const lane_code *code, linked_step *turn)
{
    linked_step *hindmost = turn;
    run->credit -= 2;
    do
        hindmost = code->run_steps(run, &run->left, hindmost, true, 1);
    while (hindmost && hindmost != turn);
}

/* Threads that cannot part yet try again after twice as many turns. It stops when it first finds
 * that strips do not suit the loop, since the threads may be too many for steps. */
static void run_threads(thin_run *run, const batch *work, const cpu_op *turn)
{
    const lane_code *code = work->code;
    const thin_loop *loop = turn->loop;
    uint64_t *unsuited = &work->worker->unsuited_loops;
    const uint32_t most_turns = STEPS_TO_PAUSE / loop->step_count;
    for (uint32_t turns = 0, next_try = 0; turns < most_turns && run->left.count && !run->failed;) {
        uint32_t apart = !loop->writes || run->left.count == 1 ? most_turns : 0;
        if (!apart && turns >= next_try) {
            apart = (uint32_t)smaller(parting_turns(run, code, loop), most_turns);
            next_try = apart > 1 ? turns : 2 * turns;
        }
        if (apart)
            run_apart(run, code, loop, apart);
        else
            turn_in_step(run, code, run->steps + loop->step_count - 1);
        turns += apart ? apart : 1;
        if (loop->strip.ops && run->credit < 0 && !(*unsuited & thin_loop_bit(turn))) {
            *unsuited |= thin_loop_bit(turn);
            return;
        }
    }
}

static thin_run *create_run(const cpu_program *program)
{
    thin_run *run = aligned_alloc(_Alignof(thin_run), sizeof *run + MOST_CELLS * sizeof(uint64_t));
    if (!run)
        return NULL;
    strip_run *strip = &run->strip;
    for (uint32_t turn = 0; turn < STRIP_LANES; turn++)
        for (unsigned axis = 0; axis < BOX_AXES; axis++)
            strip->layout.coordinates[axis][turn] = axis ? 0 : turn;
    memset(&strip->turns, 0, offsetof(batch, listed));
    strip->turns.layout = &strip->layout;
    strip->turns.sources[0] = strip->registers;
    strip->turns.sources[SOURCE_CONSTANT] = program->constants;
    return run;
}

static thin_run *start_run(grid_worker *worker, const lane_code *code, const thin_loop *loop)
{
    if (!worker->thin)
        worker->thin = create_run(worker->job->program);
    thin_run *run = worker->thin;
    if (!run)
        return NULL;
    for (uint32_t i = 0; i < loop->site_count; i++) {
        run->accessors[i].work = NULL;
        run->visited[i].end = 0;
    }
    run->step_count = loop->all_steps;
    for (uint32_t i = 0; i < run->step_count; i++)
        run->steps[i] = (linked_step){.own = loop->steps[i]};
    code->run_steps(run, NULL, NULL, false, 0);
    run->left = (thin_queue){run->threads, 0};
    run->turns = 0;
    run->credit = STRIP_LANES;
    run->failed = false;
    return run;
}

bool thin_loop_run(batch *work, const cpu_op *turn)
{
    const thin_loop *loop = turn->loop;
    members found;
    if (!find_members(work, turn, &found))
        return false;
    thin_run *run = start_run(work->worker, work->code, loop);
    if (!run) {
        grid_run_out_of_memory(work->job);
        return work->failed = true;
    }
    for (unsigned i = 0; i < found.count; i++)
        enter(run, found.batches[i], loop);
    const thin_thread *last = run->entered + run->left.count - 1;
    run_threads(run, work, turn);
    work->failed = run->failed;
    for (const thin_thread *next = run->entered; next <= last && !run->failed;)
        next = leave(loop, next, last);
    unsigned *ticks = &work->worker->ticks;
    *ticks -= (unsigned)smaller(*ticks, 1 + run->turns * loop->step_count / STEPS_IN_TICK);
    return true;
}

static accessor *accessor_of(thin_run *run, const thin_thread *thread, linked_step *step)
{
    accessor *through = &run->accessors[step->own.site];
    if (through->work == thread->work)
        return through;
    const cpu_op *op = thread->work->frame->function->ops + step->own.origin;
    *through = accessor_for(thread->work, op,
                            op->code == OP_ATOMIC   ? FAULT_ATOMIC
                            : op->code < OP_STORE_8 ? FAULT_READ
                                                    : FAULT_WRITE);
    return through;
}

uint8_t *thin_loop_resolve(thin_run *run, const thin_thread *thread, linked_step *step,
                           uint64_t base)
{
    accessor *through = accessor_of(run, thread, step);
    uint8_t *found = access_resolve(through, thread->lane, base + (uint64_t)through->op->offset);
    parting_note_access(run, step->own.site);
    if (through->last.space == FAULT_GLOBAL || through->last.space == FAULT_CONSTANT)
        step->site = quick_window_of(&through->last, through->op);
    run->failed |= thread->work->failed;
    return found;
}

/* A narrow value is stored, and so is best read, as 32 bits. */
static uint64_t cell_value(const thin_thread *thread, unsigned index, register_kind kind)
{
    uint32_t narrow;
    memcpy(&narrow, &thread->cells[index], sizeof narrow);
    return kind == REGISTER_64 ? thread->cells[index] : narrow;
}

void thin_loop_access(thin_run *run, const thin_thread *thread, linked_step *step)
{
    accessor *through = accessor_of(run, thread, step);
    const cpu_op *op = through->op;
    uint64_t address = cell_value(thread, step->own.a, op->from_kinds[0]) + (uint64_t)op->offset;
    address = op->from_kinds[0] == REGISTER_64 ? address : (uint32_t)address;
    uint64_t value = op->from_kinds[1] ? cell_value(thread, step->own.b, op->from_kinds[1]) : 0;
    if (op->code == OP_ATOMIC) {
        atomic_run_lane(through, thread->lane, address, value,
                        op->from_kinds[2] ? cell_value(thread, step->own.c, op->from_kinds[2]) : 0);
    } else {
        uint8_t *place = access_resolve(through, thread->lane, address);
        if (op->to_kind)
            thread->cells[step->own.to] = place ? read_bytes(place, op->size) : 0;
        else if (place)
            write_bytes(place, op->size, value);
    }
    parting_note_access(run, step->own.site);
    run->failed |= thread->work->failed;
}
