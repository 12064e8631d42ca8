/* `running` counts the calls under way. A fork waits for it to reach 0 and holds the lock across
 * itself, and new calls wait meanwhile. An exit sets `is_exiting`, which cancels the calls and
 * refuses new ones, and then waits likewise. A call whose caller was interrupted stays on the list
 * as abandoned, and is destroyed by whoever next finds it finished. */
#include "base/os/long_call.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include <sys/syscall.h>

#include "base/hooks.h"
#include "base/numbers.h"

#define STACK_SIZE (128 * MIB) /* a compiler recurses as deeply as its source nests */
#define COMPILER_MEMORY (16 * MIB)

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    long_call *threads; /* the calls whose threads have not been joined */
    int running, forks_waiting;
    atomic_bool is_exiting;
    pthread_t exiting_thread;
} calls = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

/* A thread runs the library's thread-local destructors as it ends, so a call is over only when its
 * thread has been joined. Whoever holds the lock does that, as the caller may be in a hook. */
static void join_finished(void)
{
    for (long_call **link = &calls.threads, *call; (call = *link);) {
        if (!call->has_returned) {
            link = &call->next;
            continue;
        }
        pthread_join(call->thread, NULL);
        *link = call->next;
        call->is_joined = true;
        if (call->is_abandoned)
            call->destroy(call);
    }
}

static void wait_for_all(void)
{
    while (calls.running)
        pthread_cond_wait(&calls.changed, &calls.lock);
    join_finished();
}

static void before_exit(void)
{
    pthread_mutex_lock(&calls.lock);
    calls.exiting_thread = pthread_self();
    calls.is_exiting = true;
    wait_for_all();
    pthread_mutex_unlock(&calls.lock);
}

static void before_fork(void)
{
    pthread_mutex_lock(&calls.lock);
    calls.forks_waiting++;
    wait_for_all();
}

static void after_fork_in_parent(void)
{
    calls.forks_waiting--;
    pthread_cond_broadcast(&calls.changed);
    pthread_mutex_unlock(&calls.lock);
}

static void after_fork_in_child(void)
{
    calls.forks_waiting = 0;
    pthread_cond_init(&calls.changed, NULL);
    pthread_mutex_unlock(&calls.lock);
}

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl*): the C library's, for C++'s thread_local */
extern int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *module);
extern void *__dso_handle;
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl*) */

static void before_exit_handlers(void *unused)
{
    (void)unused;
    before_exit();
}

/* Handlers run newest first. Ours for fork must be the oldest, since a thread that waits to enter
 * may hold a lock that another handler takes. Ours for exit must run before the compilers', which
 * they go on adding as they work; only the exiting thread's own destructors run earlier still. */
__attribute__((constructor)) static void watch_process(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    if (syscall(SYS_gettid) == getpid())
        __cxa_thread_atexit_impl(before_exit_handlers, NULL, &__dso_handle);
}

/* For an exit from another thread. The compilers add their handlers during their first calls. */
static void renew_exit_handler(void)
{
    static atomic_int renewals;
    if (renewals < 64 && !calls.is_exiting && ++renewals)
        atexit(before_exit);
}

static cupola_status exiting(void)
{
    return status_error(CUPOLA_ERROR_INTERRUPTED, "the process is exiting, so nothing is compiled");
}

cupola_status long_call_enter(void)
{
    pthread_mutex_lock(&calls.lock);
    while (calls.forks_waiting)
        pthread_cond_wait(&calls.changed, &calls.lock);
    bool is_refused = calls.is_exiting && !pthread_equal(calls.exiting_thread, pthread_self());
    calls.running += !is_refused;
    pthread_mutex_unlock(&calls.lock);
    return is_refused ? exiting() : NULL;
}

static void finish(long_call *call)
{
    renew_exit_handler();
    pthread_mutex_lock(&calls.lock);
    if (call)
        call->has_returned = true;
    calls.running--;
    pthread_cond_broadcast(&calls.changed);
    pthread_mutex_unlock(&calls.lock);
}

void long_call_leave(void)
{
    finish(NULL);
}

bool long_call_is_unwanted(const long_call *call)
{
    return call->is_abandoned || (calls.is_exiting && !call->outlasts_exit);
}

/* A compiler frees some megabytes each time. The C library would hand them back to the system, and
 * the next compile would spend a tenth of its time on page faults. But it keeps as much as twice
 * the largest block that it has seen freed (see M_MMAP_THRESHOLD in `man mallopt`). */
static void keep_freed_memory(void)
{
    void *volatile block = malloc(COMPILER_MEMORY);
    free(block);
}

static void *serve(void *call)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, keep_freed_memory);
    pthread_setname_np(pthread_self(), "cupola-compiler");
    ((long_call *)call)->run(call);
    finish(call);
    return NULL;
}

static bool start_thread(long_call *call)
{
    pthread_attr_t attributes;
    sigset_t all, before;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_mutex_lock(&calls.lock);
    call->outlasts_exit = calls.is_exiting && pthread_equal(calls.exiting_thread, pthread_self());
    bool has_started = pthread_create(&call->thread, &attributes, serve, call) == 0;
    if (has_started) {
        call->next = calls.threads;
        calls.threads = call;
    }
    pthread_mutex_unlock(&calls.lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return has_started;
}

/* False if the call is still running when it is time to poll. */
static bool wait_briefly(long_call *call)
{
    struct timespec until = hook_deadline();
    pthread_mutex_lock(&calls.lock);
    while (!call->has_returned && pthread_cond_timedwait(&calls.changed, &calls.lock, &until) == 0)
        continue;
    join_finished();
    bool is_over = call->is_joined;
    pthread_mutex_unlock(&calls.lock);
    return is_over;
}

static cupola_status abandon(long_call *call)
{
    pthread_mutex_lock(&calls.lock);
    call->is_abandoned = true;
    if (call->is_joined)
        call->destroy(call);
    pthread_mutex_unlock(&calls.lock);
    return status_error(CUPOLA_ERROR_INTERRUPTED, "the compiler was interrupted");
}

cupola_status long_call_run(long_call *call, bool polls)
{
    cupola_status status = long_call_enter();
    if (!status && start_thread(call)) {
        while (!wait_briefly(call))
            if (polls && hook_interrupted())
                return abandon(call);
    } else if (!status) {
        call->run(call);
        long_call_leave();
    }
    if (!status && long_call_is_unwanted(call))
        status = exiting();
    if (status)
        call->destroy(call);
    return status;
}
