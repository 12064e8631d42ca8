/* Timing work on a GPU, with events, and without ever waiting for it.
 *
 * A *mark* is an event on the work's stream. One goes before the work and one after it, and the
 * span joins a queue. After a wait, or when the queue has grown, the spans whose work has ended are
 * given their times and go to the profiles, and their events are used again.
 *
 * An event costs more than a launch, so a loop of launches gets fewer. When work follows other work
 * on the same stream at once, the mark after the first is also the mark before the second. And up
 * to four such pieces that are brief and steady (steady.h) make a *run*, with no mark between them.
 * Its time is shared out by what each usually takes. With | for a mark:
 *
 *     | a() | b() | a() | b() | ... | a() b() a() b() | a() b() |    a pause    | c() |
 *
 * A run is open until its last mark is recorded, by the next work or by a wait. If neither comes
 * soon, another library may have used the stream, and the run is given its usual times.
 *
 * After a short pause, such as for a wait, steady work mostly starts from the last mark as well. It
 * is given its usual time, unless what was measured exceeds that by more than the pause.
 */
#ifndef RUNTIME_PROFILE_TIMER_H
#define RUNTIME_PROFILE_TIMER_H

#include "runtime/device/device.h"
#include "trace/trace.h"

typedef struct timer_mark timer_mark;

/* Never freed. NULL when memory runs out, and the functions below must then not be called. */
const device_facts *timer_prepare(cupola_device *device);

/* Just before the work is queued. NULL if it cannot be timed. The device has been entered. */
timer_mark *timer_start(cupola_device *device, backend_stream *stream, const trace_span *span);

/* Just after it. `span` is NULL if nothing was queued after all. A stream that `is_foreign` may be
 * captured or destroyed at any time, so no run is left open on it. */
void timer_stop(cupola_device *device, bool is_foreign, timer_mark *start, const trace_span *span);

/* These three need no timer_prepare. */

/* A stream is about to be destroyed, or to wait for something that is no part of its work. */
void timer_interrupt(cupola_device *device);

bool timer_has_work(const cupola_device *device);

/* Waits for the work that is being timed, hands its spans on, and frees the events. */
MUST_USE cupola_status timer_finish(cupola_device *device);

#endif
