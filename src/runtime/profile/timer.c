#include "runtime/profile/timer.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "runtime/profile/facts.h"
#include "runtime/profile/steady.h"
#include "trace/recorder.h"

/* Work shares a mark that was recorded at most this long ago, which is too short a time for another
 * library to have queued work between the two. It is also the most that sharing adds to a span. */
#define SHARING_NANOSECONDS 5000
/* An open run may be closed for this long, which lets the wait after a loop do it. And steady work
 * may start from a mark so old. */
#define CLOSING_NANOSECONDS 100000
#define LONGEST_RUN 4
#define SPANS_BETWEEN_COLLECTIONS 64

struct timer_mark {
    timer_mark *next_spare;
    backend_event *event;
    backend_stream *stream;
    int holders;
    bool is_shared;    /* as the start of work that followed other work at once */
    bool is_early;     /* as the start of work that came after a pause */
    uint64_t recorded; /* by the host's clock: no later than the device can have passed it */
    uint64_t passed;   /* when the device did; 0 until that is known */
};

/* Those of a run have the same marks. */
typedef struct timed_span {
    struct timed_span *next;
    timer_mark *start, *end; /* a run that was not closed has no end */
    uint64_t usual;          /* 0 unless it may be part of a run */
    uint64_t lateness;       /* of its end, which was recorded so long after the work was queued */
    trace_span span;
} timed_span;

typedef struct device_timer {
    device_facts facts;
    pthread_mutex_t lock; /* over all that follows, and the marks */
    timed_span *newest;
    _Atomic(timed_span *) oldest;
    size_t uncollected;
    timed_span *open; /* the first of the open run, which goes on to the newest; or NULL */
    size_t open_count;
    timer_mark *spare;
    timer_mark *shareable; /* the last end, or the open run's start */
    uint64_t last_queued;  /* when the newest was */
    steady_table steady;
    timer_mark *reference; /* the last whose time is known */
} device_timer;

const device_facts *timer_prepare(cupola_device *device)
{
    device_timer *timer = device->timer;
    if (timer)
        return &timer->facts;
    device_timer *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    *made = (device_timer){device_find_facts(device), .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!atomic_compare_exchange_strong(&device->timer, &timer, made))
        free(made);
    return &device->timer->facts;
}

static bool succeeds(cupola_status status)
{
    cupola_status_destroy(status);
    return !status;
}

static void release(device_timer *timer, timer_mark *mark)
{
    if (!mark || --mark->holders)
        return;
    mark->next_spare = timer->spare;
    timer->spare = mark;
}

/* `mark` may be NULL. */
static void keep_in(device_timer *timer, timer_mark **place, timer_mark *mark)
{
    if (mark)
        mark->holders++;
    release(timer, *place);
    *place = mark;
}

static timer_mark *take_spare(cupola_device *device)
{
    timer_mark *mark = device->timer->spare;
    if (mark) {
        device->timer->spare = mark->next_spare;
        return mark;
    }
    mark = malloc(sizeof *mark);
    if (mark && succeeds(DEVICE_CALL(device, event_create, 0, &mark->event)))
        return mark;
    free(mark);
    return NULL;
}

static timer_mark *record(cupola_device *device, backend_stream *stream)
{
    timer_mark *mark = take_spare(device);
    if (!mark)
        return NULL;
    *mark = (timer_mark){.event = mark->event, stream, 1, .recorded = monotonic_nanoseconds()};
    if (succeeds(DEVICE_CALL(device, event_record, mark->event, stream)))
        return mark;
    release(device->timer, mark);
    return NULL;
}

/* The next work is to share no mark, and the open run gets no end unless it has one. */
static void break_off(device_timer *timer)
{
    for (const timed_span *timed = timer->open; timed && !timed->end; timed = timed->next)
        steady_doubt(&timer->steady, &timed->span);
    timer->open = NULL;
    timer->open_count = 0;
    keep_in(timer, &timer->shareable, NULL);
}

static void close_run(cupola_device *device, uint64_t lateness)
{
    device_timer *timer = device->timer;
    timer_mark *end = record(device, timer->open->start->stream);
    for (timed_span *timed = timer->open; timed; timed = timed->next) {
        keep_in(timer, &timed->end, end);
        timed->lateness = lateness;
    }
    break_off(timer);
    timer->shareable = end;
}

/* Since the newest span was queued, which another thread may have done after `now`. */
static uint64_t pause_until(const device_timer *timer, uint64_t now)
{
    return now - smaller(now, timer->last_queued);
}

static void close_in_time(cupola_device *device, uint64_t now)
{
    device_timer *timer = device->timer;
    uint64_t pause = pause_until(timer, now);
    if (timer->open && pause <= CLOSING_NANOSECONDS)
        close_run(device, pause);
    else if (timer->open)
        break_off(timer);
}

/* The mark that the work can take for its start, or NULL. */
static timer_mark *share_mark(cupola_device *device, backend_stream *stream, const trace_span *span)
{
    device_timer *timer = device->timer;
    uint64_t pause = pause_until(timer, span->called);
    bool follows = pause <= SHARING_NANOSECONDS, was_open = timer->open;
    bool is_on_stream = timer->shareable && timer->shareable->stream == stream;
    if (!is_on_stream || !follows || !steady_duration(&timer->steady, span))
        close_in_time(device, span->called);
    timer_mark *mark = is_on_stream ? timer->shareable : NULL;
    if (!mark)
        return NULL;
    if (follows)
        mark->is_shared = true;
    else if (!was_open && pause <= CLOSING_NANOSECONDS && steady_may_estimate(&timer->steady, span))
        mark->is_early = true;
    else if (!was_open)
        return NULL;
    timer->shareable = NULL;
    return mark;
}

timer_mark *timer_start(cupola_device *device, backend_stream *stream, const trace_span *span)
{
    pthread_mutex_lock(&device->timer->lock);
    timer_mark *mark = share_mark(device, stream, span);
    if (!mark)
        mark = record(device, stream);
    pthread_mutex_unlock(&device->timer->lock);
    return mark;
}

static bool measure(cupola_device *device, const timer_mark *from, const timer_mark *to,
                    int64_t *nanoseconds)
{
    float milliseconds = 0;
    bool is_known =
        succeeds(DEVICE_CALL(device, event_elapsed, from->event, to->event, &milliseconds));
    *nanoseconds = (int64_t)(milliseconds * 1e6);
    return is_known;
}

/* The device's clock gives only intervals, and drifts against the host's. So a start is reckoned
 * from the last mark, and then moved to where it can have been: after the host recorded it, and
 * early enough for the work to have ended by now. */
static uint64_t place_start(cupola_device *device, const timer_mark *start, uint64_t duration)
{
    const timer_mark *from = start->passed ? start : device->timer->reference;
    int64_t since = 0;
    if (!from || (from != start && !measure(device, from, start, &since)))
        return start->recorded;
    return larger(smaller(from->passed + (uint64_t)since, monotonic_nanoseconds() - duration),
                  start->recorded);
}

static void share_out(device_timer *timer, timed_span *first, uint64_t start, uint64_t duration)
{
    const timer_mark *end = first->end;
    uint64_t usual = 0;
    timed_span *after = first;
    for (; after && after->end == end; after = after->next)
        usual += after->usual;
    bool is_alone = first->next == after, is_early = first->start->is_early;
    uint64_t measured = duration, on_host = end->recorded - first->start->recorded;
    uint64_t idle = is_early ? on_host : first->lateness;
    if (idle > SHARING_NANOSECONDS)
        duration = smaller(duration, larger(usual, duration - smaller(duration, idle)));
    start += is_early ? measured - duration : 0;
    uint64_t busy = is_early ? measured : duration;
    busy -= smaller(busy, on_host);
    for (timed_span *timed = first; timed != after; timed = timed->next) {
        timed->span.start = start;
        timed->span.duration = is_alone ? duration : duration * timed->usual / usual;
        start += timed->span.duration;
        steady_weigh(&timer->steady, &timed->span, is_alone ? busy : busy * timed->usual / usual);
        (is_alone && !is_early ? steady_learn : steady_review)(&timer->steady, &timed->span);
    }
}

/* Gives their times to the spans that have the same end as the first. False if their work has yet
 * to end. Work that stopped the device keeps the times that it has. */
static bool settle(cupola_device *device, timed_span *first)
{
    int64_t measured;
    bool is_done;
    if (!measure(device, first->start, first->end, &measured)) {
        if (succeeds(DEVICE_CALL(device, event_query, first->end->event, &is_done)) && !is_done)
            return false;
        if (!measure(device, first->start, first->end, &measured))
            return true;
    }
    uint64_t duration = measured > 0 ? (uint64_t)measured : 0;
    uint64_t start = place_start(device, first->start, duration);
    first->end->passed = start + duration;
    keep_in(device->timer, &device->timer->reference, first->end);
    share_out(device->timer, first, start, duration);
    return true;
}

static void hand_on_oldest(device_timer *timer)
{
    timed_span *timed = timer->oldest;
    timer->oldest = timed->next;
    recorder_add(&timed->span);
    release(timer, timed->start);
    release(timer, timed->end);
    free(timed);
}

static void collect(cupola_device *device)
{
    device_timer *timer = device->timer;
    timer->uncollected = 0;
    for (timed_span *oldest; (oldest = timer->oldest) && oldest != timer->open;) {
        if (oldest->end && !oldest->end->passed && !settle(device, oldest))
            break;
        hand_on_oldest(timer);
    }
}

/* As the last of the open run. Another thread may have opened one since this work's start. */
static void enqueue(device_timer *timer, timed_span *timed)
{
    if (timer->open && (timer->open->start != timed->start || !timed->usual))
        break_off(timer);
    if (timer->oldest)
        timer->newest->next = timed;
    else
        timer->oldest = timed;
    timer->newest = timed;
    if (!timer->open_count++)
        timer->open = timed;
    timer->uncollected++;
    keep_in(timer, &timer->shareable, timed->start);
}

static void add_span(cupola_device *device, bool is_foreign, timed_span *timed)
{
    device_timer *timer = device->timer;
    timed->span.duration = timed->usual = steady_duration(&timer->steady, &timed->span);
    enqueue(timer, timed);
    if (is_foreign || !timed->usual || !timed->start->is_shared || timer->open_count == LONGEST_RUN)
        close_run(device, 0);
    timer->last_queued = monotonic_nanoseconds();
    if (!timer->open && timer->uncollected >= SPANS_BETWEEN_COLLECTIONS)
        collect(device);
}

void timer_stop(cupola_device *device, bool is_foreign, timer_mark *start, const trace_span *span)
{
    device_timer *timer = device->timer;
    timed_span *timed = span ? malloc(sizeof *timed) : NULL;
    pthread_mutex_lock(&timer->lock);
    if (timed) {
        *timed = (timed_span){.start = start, .span = *span};
        add_span(device, is_foreign, timed);
    } else {
        release(timer, start);
    }
    pthread_mutex_unlock(&timer->lock);
}

void timer_interrupt(cupola_device *device)
{
    device_timer *timer = device->timer;
    if (!timer)
        return;
    pthread_mutex_lock(&timer->lock);
    break_off(timer);
    pthread_mutex_unlock(&timer->lock);
}

bool timer_has_work(const cupola_device *device)
{
    const device_timer *timer = device->timer;
    return timer && timer->oldest;
}

static cupola_status close_before_wait(cupola_device *device)
{
    if (!timer_has_work(device))
        return NULL;
    pthread_mutex_lock(&device->timer->lock);
    close_in_time(device, monotonic_nanoseconds());
    pthread_mutex_unlock(&device->timer->lock);
    return NULL;
}

static cupola_status collect_after_wait(cupola_device *device)
{
    device_visit visit;
    if (!timer_has_work(device) || !device_visit_begin(&visit, device))
        return NULL;
    pthread_mutex_lock(&device->timer->lock);
    collect(device);
    pthread_mutex_unlock(&device->timer->lock);
    device_visit_end(&visit);
    return NULL;
}

/* The end of the oldest span, if that was called for before this time. */
static timer_mark *hold_oldest_end(device_timer *timer, uint64_t before, timer_mark *held)
{
    pthread_mutex_lock(&timer->lock);
    const timed_span *oldest = timer->oldest;
    keep_in(timer, &held, oldest && oldest->span.called < before ? oldest->end : NULL);
    pthread_mutex_unlock(&timer->lock);
    return held;
}

static void destroy_spare_marks(cupola_device *device)
{
    device_timer *timer = device->timer;
    pthread_mutex_lock(&timer->lock);
    keep_in(timer, &timer->shareable, NULL);
    keep_in(timer, &timer->reference, NULL);
    for (timer_mark *mark; (mark = timer->spare);) {
        timer->spare = mark->next_spare;
        DEVICE_CALL(device, event_destroy, mark->event);
        free(mark);
    }
    pthread_mutex_unlock(&timer->lock);
}

/* It waits for events, and not for the device, which would spoil another library's capture. */
cupola_status timer_finish(cupola_device *device)
{
    device_visit visit;
    if (!device->timer || device->traits.runs_in_caller || !device_visit_begin(&visit, device))
        return NULL;
    uint64_t now = monotonic_nanoseconds();
    cupola_status status = close_before_wait(device);
    status = status_first(status, collect_after_wait(device));
    for (timer_mark *end = NULL; (end = hold_oldest_end(device->timer, status ? 0 : now, end));)
        status = status_first(device_wait_for_event(device, end->event, false),
                              collect_after_wait(device));
    destroy_spare_marks(device);
    device_visit_end(&visit);
    return status;
}

/* The events go with the driver's context, or are left to it. */
static cupola_status forget_device(cupola_device *device)
{
    device_timer *timer = device->timer;
    if (!timer)
        return NULL;
    cupola_status status = collect_after_wait(device);
    pthread_mutex_lock(&timer->lock);
    break_off(timer);
    while (timer->oldest)
        hand_on_oldest(timer);
    pthread_mutex_unlock(&timer->lock);
    return status;
}

__attribute__((constructor)) static void subscribe(void)
{
    device_subscribe(TRACED_WAIT_BEGINS, close_before_wait);
    device_subscribe(DEVICE_WAS_WAITED, collect_after_wait);
    device_subscribe(DEVICE_RETIRES, forget_device);
}
