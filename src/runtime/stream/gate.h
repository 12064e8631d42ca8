/* The gate: the one way in for work that is queued on a device, and for the program's waits.
 *
 * We defer array operations, reuse memory without waiting, and report faults late. No program may
 * be able to tell. So each launch, copy, fill, event and library call says which stream it is on,
 * what memory it reads and writes, and whether it blocks, and the gate then does all of this:
 *
 *  1. It queues the deferred work, which counts as having been on the default stream ever since the
 *     program wrote it.
 *  2. It orders the stream after *hidden work* on that memory: work on the default stream that the
 *     program may think has ended. That is deferred work that was queued late, perhaps after
 * another library's synchronisation that we could not see, and the work of a reused block's last
 * owner.
 *  3. It notes memory that goes to another library's stream, as a graph of that library may write
 *     it at any time, so that nothing deferred may read it.
 *  4. While another library is capturing that stream, it does only what this work's memory needs.
 *  5. Where work runs in the caller, it takes a turn on the stream (device/turn.h).
 *  6. It passes taints on from what is read to what is written, and reports faults to a call that
 *     gives data to the host (device/faults.h).
 *  7. It tells a profile of the work (traced.h).
 *
 * Work that is one node uses gate_submit. Any other opens a pass:
 *
 *     gate_pass pass = {device, stream, uses};
 *     TRY(gate_enter(&pass));
 *     return gate_leave(&pass, call_the_library(gate_stream(&pass)));
 */
#ifndef RUNTIME_STREAM_GATE_H
#define RUNTIME_STREAM_GATE_H

#include "backend/graphs.h"
#include "runtime/device/deferred.h"
#include "runtime/device/device.h"
#include "runtime/memory/buffer.h"
#include "runtime/stream/capture.h"
#include "runtime/stream/stream.h"

/* The driver takes the bytes of an upload up to this size along with the call. */
#define GATE_SMALL_UPLOAD 65536

typedef enum gate_flag {
    /* The call returns only when the stream's earlier work has ended. */
    GATE_BLOCKS = 1,
    /* So it does, and gives the host what it read. */
    GATE_DELIVERS = 2 | GATE_BLOCKS,
    /* The program's own code, which may run for ever. */
    GATE_PROGRAM_CODE = 4,
    /* Gives CUPOLA_ERROR_WOULD_WAIT if there is more to do than queue the work. */
    GATE_NO_WAIT = 8,
    /* A step of one of our routines, which the program does not see as a call. It leaves deferred
     * work on other memory alone. */
    GATE_INNER = 16,
    /* An upload that does not wait, whose source the driver may read ahead of its turn. */
    GATE_MAY_RUN_EARLY = 32,
    /* It may read textures, surfaces or CUDA arrays, or write the last two. */
    GATE_READS_TEXTURES = 64,
    GATE_WRITES_TEXTURES = 128
} gate_flag;

static inline unsigned gate_texture_flags(bool reads, bool writes)
{
    return (reads ? GATE_READS_TEXTURES : 0) | (writes ? GATE_WRITES_TEXTURES : 0);
}

typedef struct gate_pass {
    cupola_device *device;
    const cupola_stream *stream;
    memory_uses uses;
    unsigned flags;
    /* The rest is the gate's own. */
    uint64_t tick; /* at which a pass that delivers began to wait */
    stream_turn *turn;
} gate_pass;

/* Whether entering has more to do than enter the device. */
static inline bool gate_has_duties(const gate_pass *pass)
{
    const cupola_device *device = pass->device;
    return pass->stream || pass->flags & GATE_BLOCKS || device->traits.runs_in_caller ||
           faults_are_suspected(&device->faults) || capture_is_anywhere() ||
           atomic_load_explicit(&deferred_work, memory_order_acquire);
}

/* Whether the memory that it uses makes any difference to a pass. */
static inline bool gate_heeds_uses(const gate_pass *pass)
{
    return pass->stream || faults_are_suspected(&pass->device->faults) || deferred_is_due();
}

MUST_USE cupola_status gate_enter_with_duties(gate_pass *pass);
MUST_USE cupola_status gate_leave_with_duties(gate_pass *pass, cupola_status status);

/* Enters the device too. It refuses a stream that a capture takes (capture.h), so work that knows
 * nothing of graphs raises an error, and never runs unrecorded. */
static inline MUST_USE cupola_status gate_enter(gate_pass *pass)
{
    return gate_has_duties(pass) ? gate_enter_with_duties(pass) : device_enter(pass->device);
}

/* Follows each gate_enter that succeeded. Gives `status` back. */
static inline MUST_USE cupola_status gate_leave(gate_pass *pass, cupola_status status)
{
    device_clock *clock = &pass->device->clock;
    uint64_t now = stamp_read(&clock->now);
    stamp_raise(pass->stream ? &clock->stream_work : &clock->default_work, now);
    if (pass->flags & GATE_PROGRAM_CODE)
        stamp_raise(&clock->program_code, now);
    return pass->stream || pass->tick || pass->turn ? gate_leave_with_duties(pass, status) : status;
}

/* The backend's handle for the stream of an open pass. */
static inline backend_stream *gate_stream(const gate_pass *pass)
{
    return stream_handle(pass->stream);
}

/* These queue work within an open pass, on its stream, whichever the work itself names. */
static inline MUST_USE cupola_status gate_launch(const gate_pass *pass, backend_kernel *kernel,
                                                 backend_launch *launch)
{
    launch->stream = gate_stream(pass);
    return DEVICE_CALL(pass->device, launch, kernel, launch);
}

/* Any node but a kernel. */
MUST_USE cupola_status gate_queue(const gate_pass *pass, const backend_node *node);
/* For a copy of our own, of which a profile is not told. */
MUST_USE cupola_status gate_copy(const gate_pass *pass, backend_copy copy);
/* All uploads or all downloads. */
MUST_USE cupola_status gate_copy_all(const gate_pass *pass, backend_copy *copies, size_t count);
MUST_USE cupola_status gate_launch_graph(const gate_pass *pass, backend_graph *graph);

/* A texture is being bound to the memory at this address, so its taint becomes that of textures. */
void gate_note_texture(cupola_address address);

/* The work just queued has gone wrong, or may turn out to have. This taints what it writes. */
void gate_suspect(const gate_pass *pass);

/* Enters, queues the node and leaves; or records the node, if a capture takes the stream. */
MUST_USE cupola_status gate_submit(gate_pass *pass, const backend_node *node);

/* A wait after which the host reads that memory, and so hears of the faults that concern it. */
MUST_USE cupola_status gate_deliver(cupola_device *device, stream_id stream,
                                    const memory_uses *read);

/* A wait, and a query, that the program asked for. They report any fault. */
MUST_USE cupola_status gate_wait(cupola_device *device, stream_id stream);
MUST_USE cupola_status gate_query(cupola_device *device, stream_id stream, bool *done);

/* What follows any such wait. */
MUST_USE cupola_status gate_after_wait(cupola_device *device);

/* For a call that waits for the whole device in PyCUDA, though only by the way, as a free does. It
 * waits only if the program could tell: by memory that the host shares, or by an unordered stream.
 */
MUST_USE cupola_status gate_incidental_wait(cupola_device *device);

/* Queues the deferred work, for a call that queues none of its own but would show its absence. */
static inline MUST_USE cupola_status gate_flush(void)
{
    return deferred_flush_for(&(memory_uses){0}, false);
}

/* The same before an array operation on a stream of the program's own, which would otherwise take
 * deferred work with it, off the default stream. */
MUST_USE cupola_status gate_flush_before(const cupola_stream *stream);

/* Deferred work that touches the buffer has just been queued. */
static inline void gate_hide(cupola_buffer *buffer)
{
    stamp_raise(&buffer->hidden_work, stamp_read(&buffer->device->clock.now));
    if (DEVICE_HAS(buffer->device, note_hidden))
        BACKEND_CALL(buffer->device, note_hidden, buffer->extent.start);
}

/* Device memory for work on the stream. It is refused while another library captures the stream,
 * since that library's graph would go on using it once we had freed it. `owner` may be NULL. */
MUST_USE cupola_status gate_allocate(cupola_device *device, cupola_context *owner, size_t size,
                                     const cupola_stream *stream, cupola_buffer **buffer);

/* The buffer's address is going to code that we cannot order, so the host waits for its hidden
 * work. */
MUST_USE cupola_status gate_expose(cupola_buffer *buffer);

/* For memory that is ours alone. It copies at once, behind no other work, so that whatever is
 * queued next on any stream sees it. With NULL for `from`, it writes zeros. */
MUST_USE cupola_status gate_write_aside(cupola_device *device, cupola_address to, const void *from,
                                        size_t size);

#endif
