#include "runtime/stream/gate.h"

#include <string.h>

#include "base/numbers.h"
#include "runtime/profile/timer.h"
#include "runtime/stream/traced.h"

/* Work that is a part of other work, as in a graph, finds what is due already queued. */
static cupola_status flush(const gate_pass *pass)
{
    if (!deferred_is_due() || turn_is_held())
        return NULL;
    if (pass->flags & GATE_NO_WAIT)
        return status_would_wait();
    bool only_theirs = pass->flags & GATE_INNER || capture_by_other_library(pass->stream);
    return deferred_flush_for(&pass->uses, only_theirs);
}

cupola_status gate_flush_before(const cupola_stream *stream)
{
    return stream ? flush(&(gate_pass){.stream = stream}) : NULL;
}

/* Gives the stamp of the newest hidden work on the memory. */
static uint64_t share_with_stream(const gate_pass *pass)
{
    uint64_t hidden = 0;
    for (size_t i = 0, count = uses_count(&pass->uses); i < count; i++) {
        cupola_buffer *buffer = uses_buffer(&pass->uses, i);
        if (!buffer)
            continue;
        if (buffer->ordered)
            buffer->ordered = false;
        if (pass->stream->is_foreign && !buffer->is_on_foreign_stream)
            buffer->is_on_foreign_stream = true;
        if (buffer->device == pass->device)
            hidden = larger(hidden, stamp_read(&buffer->hidden_work));
    }
    return hidden;
}

/* Another library's graph cannot hold a wait for work outside it, so there the host waits. */
static cupola_status follow_default_stream(const gate_pass *pass, uint64_t needed)
{
    cupola_stream *stream = (cupola_stream *)pass->stream;
    if (needed <= stamp_read(&pass->device->clock.default_done) ||
        needed <= stamp_read(&stream->followed))
        return NULL;
    foreign_capture capture = capture_by_other_library(stream);
    if (capture == FOREIGN_CAPTURE_NONE)
        return stream_follow_default(stream);
    if (capture == FOREIGN_CAPTURE_BLOCKING)
        return NULL;
    return pass->flags & GATE_NO_WAIT ? status_would_wait()
                                      : device_wait_for(pass->device, DEFAULT_STREAM);
}

/* Where work runs in the caller, hidden work has ended by the time that it is stamped. */
static cupola_status order_stream(const gate_pass *pass)
{
    uint64_t hidden = share_with_stream(pass);
    if (pass->device->traits.runs_in_caller || !pass->stream->is_unordered)
        return NULL;
    return follow_default_stream(pass, hidden);
}

static taint merge(taint a, taint b)
{
    return (larger(a, b) & ~TAINT_THREADS) | ((a | b) & TAINT_THREADS);
}

static taint taint_in(const cupola_device *device, const _Atomic(taint) *kept)
{
    taint own = atomic_load_explicit(kept, memory_order_relaxed);
    return own >> TAINT_THREAD_BITS > stamp_read(&device->faults.cleared) ? own : 0;
}

static void add_taint(const cupola_device *device, _Atomic(taint) *kept, taint added)
{
    atomic_store_explicit(kept, merge(taint_in(device, kept), added), memory_order_relaxed);
}

static taint stamped_now(const cupola_device *device, taint threads)
{
    return threads ? stamp_read(&device->clock.now) << TAINT_THREAD_BITS | threads : 0;
}

typedef void taint_step(cupola_device *device, cupola_buffer *buffer, taint *carried);

static void gather(cupola_device *device, cupola_buffer *buffer, taint *all)
{
    *all = merge(merge(*all, taint_in(device, &buffer->taint)),
                 stamped_now(device, faults_naming(device, buffer->extent.start)));
}

static void spread(cupola_device *device, cupola_buffer *buffer, taint *added)
{
    add_taint(device, &buffer->taint, *added);
    if (buffer->is_textured)
        add_taint(device, &device->faults.of_textures, *added);
}

void gate_note_texture(cupola_address address)
{
    cupola_buffer *buffer = buffer_retain_at(address);
    taint own = 0;
    if (!buffer)
        return;
    buffer->is_textured = true;
    gather(buffer->device, buffer, &own);
    spread(buffer->device, buffer, &own);
    cupola_buffer_release(buffer);
}

/* The program may give a kernel an address as a number, or inside a struct. */
static void step_through_addresses(cupola_device *device, const cupola_arg *arg, taint_step *step,
                                   taint *carried)
{
    bool is_struct = arg->kind == CUPOLA_ARG_BYTES;
    const char *bytes = is_struct ? arg->host.data : (const char *)&arg->u;
    cupola_address word;
    for (size_t i = 0, count = is_struct ? arg->host.size / sizeof word : 1; i < count; i++) {
        memcpy(&word, bytes + i * sizeof word, sizeof word);
        cupola_buffer *buffer = buffer_retain_at(word);
        if (buffer)
            step(device, buffer, carried);
        cupola_buffer_release(buffer);
    }
}

/* Our own kernels list all that they use. */
static void step_through(const gate_pass *pass, bool only_written, taint_step *step, taint *carried)
{
    const memory_uses *uses = &pass->uses;
    for (size_t i = 0; i < uses_count(uses); i++) {
        cupola_buffer *buffer = uses_buffer(uses, i);
        bool is_memory =
            buffer || (pass->flags & GATE_PROGRAM_CODE && uses_may_hold_address(uses, i));
        if (!is_memory || (only_written && !uses_writes(uses, i)))
            continue;
        if (buffer)
            step(pass->device, buffer, carried);
        else
            step_through_addresses(pass->device, &uses->args[i - uses->listed_count], step,
                                   carried);
    }
}

static taint taint_of_all(const gate_pass *pass)
{
    const fault_list *faults = &pass->device->faults;
    if (!faults_are_suspected(faults))
        return 0;
    taint all =
        pass->flags & GATE_READS_TEXTURES ? taint_in(pass->device, &faults->of_textures) : 0;
    step_through(pass, false, gather, &all);
    return all;
}

static void taint_written(const gate_pass *pass, taint added)
{
    if (!added)
        return;
    stamp_raise(&pass->device->faults.suspected, added >> TAINT_THREAD_BITS);
    step_through(pass, true, spread, &added);
    if (pass->flags & GATE_WRITES_TEXTURES)
        add_taint(pass->device, &pass->device->faults.of_textures, added);
}

void gate_suspect(const gate_pass *pass)
{
    device_clock *clock = &pass->device->clock;
    stamp_raise(&clock->program_code, stamp_read(&clock->now));
    taint_written(pass, stamped_now(pass->device, taint_of_thread(faults_thread_id())));
}

static cupola_status take_turn(gate_pass *pass)
{
    if (pass->flags & GATE_NO_WAIT)
        return status_would_wait();
    return turn_take(pass->device, stream_identify(pass->stream), &pass->turn);
}

/* The work's own call would wait too, but Ctrl-C could not end that, and it would come too late to
 * keep what a faulting kernel wrote from the host. A profile, too, tells the wait from the work. */
static cupola_status wait_ahead(const gate_pass *pass)
{
    cupola_device *device = pass->device;
    if (!(pass->flags & GATE_BLOCKS))
        return NULL;
    bool is_timed = trace_is_on() && timer_has_work(device) && !section_is_open();
    return is_timed || clock_may_wait_long(&device->clock)
               ? device_wait_for(device, stream_identify(pass->stream))
               : NULL;
}

static cupola_status follow_faults(gate_pass *pass)
{
    taint read = taint_of_all(pass);
    taint_written(pass, read);
    if ((pass->flags & GATE_DELIVERS) != GATE_DELIVERS)
        return NULL;
    TRY(faults_take_for(pass->device, read));
    pass->tick = clock_tick(&pass->device->clock);
    return device_enter(pass->device);
}

cupola_status gate_enter_with_duties(gate_pass *pass)
{
    if (capture_takes(pass->stream))
        return capture_refuse_stream(pass->stream);
    TRY(flush(pass));
    TRY(device_enter(pass->device));
    if (pass->stream)
        TRY(order_stream(pass));
    TRY(pass->device->traits.runs_in_caller ? take_turn(pass) : wait_ahead(pass));
    cupola_status status = follow_faults(pass);
    if (status)
        turn_end(pass->turn);
    return status;
}

cupola_status gate_leave_with_duties(gate_pass *pass, cupola_status status)
{
    device_clock *clock = &pass->device->clock;
    if (pass->stream && pass->stream->is_unordered) {
        stamp_raise(&clock->unordered_work, stamp_read(&clock->now));
        unordered_stream_note(pass->stream);
    }
    if (pass->tick && !pass->stream && !status)
        stamp_raise(&clock->default_done, pass->tick);
    turn_end(pass->turn);
    if (pass->tick)
        pool_cut_to_allowance(pass->device);
    pass->turn = NULL;
    pass->tick = 0;
    return status;
}

/* On an idle stream the driver reads a small upload's source at once, even if work that the stream
 * has to wait for is writing it. A fill of the first byte gives the stream something to wait with.
 */
static cupola_status hold_back(const gate_pass *pass, const backend_copy *upload)
{
    const device_clock *clock = &pass->device->clock;
    const stamp *others = pass->stream ? &clock->default_work : &clock->stream_work;
    if (!(pass->flags & GATE_MAY_RUN_EARLY) || upload->size > GATE_SMALL_UPLOAD ||
        pass->device->traits.runs_in_caller || (pass->stream && pass->stream->is_unordered) ||
        stamp_read(others) <= stamp_read(&clock->default_done))
        return NULL;
    const cupola_fill_region first = {upload->to, 1, 1, 1, 0};
    return DEVICE_CALL(pass->device, fill, &first, 0, gate_stream(pass));
}

cupola_status gate_copy(const gate_pass *pass, backend_copy copy)
{
    TRY(hold_back(pass, &copy));
    copy.stream = gate_stream(pass);
    return DEVICE_CALL(pass->device, copy, &copy);
}

static cupola_status copy_all(const gate_pass *pass, backend_copy *copies, size_t count)
{
    bool is_together = DEVICE_HAS(pass->device, copy_all);
    for (size_t i = 0; i < count; i++) {
        copies[i].stream = gate_stream(pass);
        TRY(is_together ? hold_back(pass, &copies[i]) : gate_copy(pass, copies[i]));
    }
    return is_together ? DEVICE_CALL(pass->device, copy_all, copies, count) : NULL;
}

cupola_status gate_copy_all(const gate_pass *pass, backend_copy *copies, size_t count)
{
    return GATE_TRACED(pass, span_of_copies(copies, count), copy_all(pass, copies, count));
}

static cupola_status queue_node(const gate_pass *pass, const backend_node *node)
{
    if (node->kind == NODE_COPY)
        return gate_copy(pass, node->copy);
    if (node->kind == NODE_FILL)
        return DEVICE_CALL(pass->device, fill, &node->region, node->value, gate_stream(pass));
    backend_box box = node->box;
    box.stream = gate_stream(pass);
    return DEVICE_CALL(pass->device, copy_box, &box);
}

cupola_status gate_queue(const gate_pass *pass, const backend_node *node)
{
    return GATE_TRACED(pass, span_of_node(node), queue_node(pass, node));
}

cupola_status gate_launch_graph(const gate_pass *pass, backend_graph *graph)
{
    cupola_device *device = pass->device;
    return WITH_ROOM(device,
                     GATE_TRACED(pass, ((trace_span){SPAN_GRAPH, .name = "graph"}),
                                 DEVICE_CALL(device, graphs->launch, graph, gate_stream(pass))));
}

cupola_status gate_submit(gate_pass *pass, const backend_node *node)
{
    if (capture_takes(pass->stream))
        return capture_node(pass->stream, node);
    TRY(gate_enter(pass));
    return gate_leave(pass, gate_queue(pass, node));
}

cupola_status gate_after_wait(cupola_device *device)
{
    pool_cut_to_allowance(device);
    return faults_take_any(device);
}

cupola_status gate_deliver(cupola_device *device, stream_id stream, const memory_uses *read)
{
    TRY(device_wait_for(device, stream));
    pool_cut_to_allowance(device);
    return faults_take_for(device, taint_of_all(&(gate_pass){device, .uses = *read}));
}

cupola_status gate_wait(cupola_device *device, stream_id stream)
{
    TRY(gate_flush());
    stream.is_asked_for = true;
    TRY(device_wait_for(device, stream));
    return gate_after_wait(device);
}

cupola_status gate_query(cupola_device *device, stream_id stream, bool *done)
{
    TRY(gate_flush());
    TRY(device_enter(device));
    TRY(device_query(device, stream, done));
    return *done ? faults_take_any(device) : NULL;
}

cupola_status gate_incidental_wait(cupola_device *device)
{
    const device_clock *clock = &device->clock;
    uint64_t done = stamp_read(&clock->all_done);
    bool is_busy = device->traits.runs_in_caller || stamp_read(&clock->default_work) > done ||
                   stamp_read(&clock->stream_work) > done;
    bool could_tell = stamp_read(&clock->unordered_work) || buffers_shared_with_host;
    if (!could_tell || !(is_busy || deferred_is_due()) || capture_takes(NULL))
        return NULL;
    TRY(gate_flush());
    return device_wait(device);
}

cupola_status gate_allocate(cupola_device *device, cupola_context *owner, size_t size,
                            const cupola_stream *stream, cupola_buffer **buffer)
{
    if (!capture_by_other_library(stream))
        return buffer_create_on(device, owner, size, !stream, buffer);
    return status_error(
        CUPOLA_ERROR_INVALID,
        "operation not permitted when stream is capturing: this needs %s bytes of new "
        "memory, and another library is capturing its stream. Write to an array that "
        "was made before the capture, or move the operation out of it",
        grouped(size).digits);
}

cupola_status gate_expose(cupola_buffer *buffer)
{
    cupola_device *device = buffer->device;
    if (device->traits.runs_in_caller ||
        stamp_read(&buffer->hidden_work) <= stamp_read(&device->clock.default_done))
        return NULL;
    return device_wait_for(device, DEFAULT_STREAM);
}

cupola_status gate_write_aside(cupola_device *device, cupola_address to, const void *from,
                               size_t size)
{
    backend_copy copy = {.from_host = from, .to = to, .size = size};
    TRY(DEVICE_CALL(device, stream_create, CUPOLA_STREAM_NON_BLOCKING, &copy.stream));
    cupola_fill_region zeros = {.address = to, .element_size = 1, .width = size, .height = 1};
    cupola_status status =
        from ? DEVICE_CALL(device, copy, &copy) : DEVICE_CALL(device, fill, &zeros, 0, copy.stream);
    if (!status)
        status = DEVICE_CALL(device, stream_synchronize, copy.stream);
    DEVICE_CALL(device, stream_destroy, copy.stream);
    return status;
}
