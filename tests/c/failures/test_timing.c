/* Timing a GPU's work, over a driver whose clock the test keeps. Work ends only when it is waited
 * for, or once the test has let it. */
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/driver.h"
#include "check.h"
#include "cupola/cupola.h"
#include "sabotage.h"
#include "trace/store.h"

typedef struct clocked_event {
    uint64_t microseconds;
} clocked_event;

static uint64_t queued_until, ended_until; /* by the device's clock */
static uint64_t kernel_microseconds;
static bool keeps_up;
static int line, events_made, events_recorded;

static CUresult create_event(CUevent *event, unsigned flags)
{
    (void)flags;
    events_made++;
    clocked_event *made = calloc(1, sizeof *made);
    *event = (CUevent)made;
    return 0;
}

static CUresult record_event(CUevent event, CUstream stream)
{
    (void)stream;
    events_recorded++;
    ((clocked_event *)event)->microseconds = queued_until;
    return 0;
}

static CUresult query_event(CUevent event)
{
    return keeps_up || ((clocked_event *)event)->microseconds <= ended_until ? 0
                                                                             : CUDA_ERROR_NOT_READY;
}

static CUresult wait_for_event(CUevent event)
{
    ended_until = larger(ended_until, ((clocked_event *)event)->microseconds);
    return 0;
}

static CUresult measure(float *milliseconds, CUevent start, CUevent end)
{
    *milliseconds = ((float)((clocked_event *)end)->microseconds -
                     (float)((clocked_event *)start)->microseconds) /
                    1000;
    return query_event(start) ? CUDA_ERROR_NOT_READY : query_event(end);
}

static CUresult run_kernel(CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned x,
                           unsigned y, unsigned z, unsigned shared, CUstream stream, void **params,
                           void **extra)
{
    (void)kernel, (void)shared, (void)stream, (void)params, (void)extra;
    queued_until += kernel_microseconds * gx * gy * gz * x * y * z;
    return 0;
}

static void launch(int count, cupola_stream *stream)
{
    static cupola_module *module;
    static cupola_kernel *idle;
    if (!module) {
        setenv("CUPOLA_DEVICE", "gpu", 1);
        setenv("CUPOLA_GUARD", "off", 1);
        CHECK_OK(cupola_module_compile("__global__ void idle() {}", NULL, &module));
        CHECK_OK(cupola_module_get_kernel(module, "idle", &idle));
        driver.cuEventCreate = create_event;
        driver.cuEventRecord = record_event;
        driver.cuEventQuery = query_event;
        driver.cuEventSynchronize = wait_for_event;
        driver.cuEventElapsedTime = measure;
        driver.cuLaunchKernel = run_kernel;
    }
    const cupola_launch one = {
        {1, 1, 1}, {1, 1, 1}, .stream = stream, .caller_file = "main.c", .caller_line = line};
    for (int i = 0; i < count; i++)
        CHECK_OK(cupola_kernel_launch(idle, &one, NULL, 0));
}

static cupola_profile *start(unsigned flags)
{
    cupola_profile *profile;
    launch(0, NULL);
    queued_until = ended_until = 0;
    kernel_microseconds = 250;
    line = 7;
    events_made = events_recorded = 0;
    CHECK_OK(cupola_profile_start(flags, &profile));
    return profile;
}

/* It destroys the profile. The text lasts until the next call. */
static const char *finish(cupola_profile *profile, cupola_profile_format format)
{
    static char written[8192];
    FILE *to = fmemopen(written, sizeof written, "w");
    CHECK_OK(cupola_profile_stop(profile));
    CHECK_OK(cupola_profile_write(profile, format, to));
    fclose(to);
    cupola_profile_destroy(profile);
    return written;
}

static bool says(cupola_profile *profile, cupola_profile_format format, const char *words)
{
    const char *written = finish(profile, format);
    bool does = strstr(written, words);
    if (!does)
        puts(written);
    return does;
}

TEST(no_event_is_recorded_without_a_profile)
{
    cupola_profile_destroy(start(0));
    launch(10, NULL);
    CHECK(!events_recorded && !cupola_profile_is_on());
}

TEST(a_device_that_keeps_up_needs_few_events)
{
    cupola_profile *profile = start(0);
    keeps_up = true;
    launch(8000, NULL);
    keeps_up = false;
    CHECK(events_made < 600);
    CHECK(says(profile, CUPOLA_PROFILE_TEXT, "8,000  2.00 s  250 us  main.c:7"));
}

TEST(a_device_that_lags_is_not_waited_for_until_the_end)
{
    cupola_profile *profile = start(0);
    launch(1000, NULL);
    CHECK(!ended_until);
    CHECK(says(profile, CUPOLA_PROFILE_TEXT, "1,000  250 ms  250 us"));
}

static void launch_brief_pairs(int count)
{
    for (int i = 0; i < 2 * count; i++) {
        line = 10 + i % 2;
        kernel_microseconds = i % 2 ? 40 : 10;
        launch(1, NULL);
    }
}

/* Whether they make runs depends on the host's speed. Their times must not. */
TEST(brief_kernels_keep_their_own_times)
{
    cupola_profile *profile = start(0);
    keeps_up = true;
    launch_brief_pairs(2000);
    keeps_up = false;
    CHECK(says(profile, CUPOLA_PROFILE_TEXT,
               "2,000  80.0 ms  40.0 us  main.c:11\n"
               "kernel  idle  2,000  20.0 ms  10.0 us  main.c:10"));
}

TEST(a_brief_kernel_that_turns_long_is_seen)
{
    cupola_profile *profile = start(0);
    keeps_up = true;
    kernel_microseconds = 10;
    launch(1000, NULL);
    kernel_microseconds = 1000;
    launch(1000, NULL);
    keeps_up = false;
    CHECK(says(profile, CUPOLA_PROFILE_TEXT, "2,000  1.01 s"));
}

/* Only the first long one can be in a run, and so lose some of its time to its neighbours. */
TEST(a_kernel_that_is_seldom_long_is_not_charged_to_others)
{
    cupola_profile *profile = start(0);
    keeps_up = true;
    for (int i = 0; i < 8000; i++) {
        line = 20 + i % 2;
        kernel_microseconds = i % 400 == 301 ? 100000 : 10;
        launch(1, NULL);
    }
    keeps_up = false;
    const char *written = finish(profile, CUPOLA_PROFILE_JSON);
    const char *key = "\"nanoseconds\":", *time = strstr(strstr(written, "\"line\": 21"), key);
    double seconds = strtod(time + strlen(key), NULL) / 1e9;
    CHECK(seconds > 1.9 && seconds < 2.1);
}

TEST(the_last_kernel_before_a_pause_is_still_timed)
{
    cupola_profile *profile = start(0);
    keeps_up = true;
    for (int turn = 0; turn < 300; turn++) {
        launch_brief_pairs(1);
        line = 12;
        kernel_microseconds = turn < 200 ? 10 : 10000;
        launch(1, NULL);
        nanosleep(&(struct timespec){.tv_nsec = 150000}, NULL);
    }
    keeps_up = false;
    CHECK(says(profile, CUPOLA_PROFILE_JSON, "\"longest\": 10000000,"));
}

/* The device's clock goes on while the host pauses. */
static void launch_after_pauses(int count, uint64_t microseconds)
{
    kernel_microseconds = microseconds;
    for (int i = 0; i < count; i++) {
        uint64_t began = monotonic_nanoseconds();
        while (monotonic_nanoseconds() < began + 30000)
            continue;
        queued_until += 30;
        launch(1, NULL);
    }
}

TEST(a_pause_before_a_steady_kernel_is_not_its_time)
{
    cupola_profile *profile = start(0);
    keeps_up = true;
    launch_after_pauses(2000, 10);
    keeps_up = false;
    CHECK(says(profile, CUPOLA_PROFILE_TEXT, "2,000  20.0 ms  10.0 us"));
}

TEST(a_steady_kernel_that_is_once_long_after_a_pause_is_seen)
{
    cupola_profile *profile = start(0);
    keeps_up = true;
    launch_after_pauses(500, 10);
    launch_after_pauses(1, 100000);
    keeps_up = false;
    CHECK(says(profile, CUPOLA_PROFILE_TEXT, "501  105 ms"));
}

TEST(another_librarys_work_between_two_launches_is_not_ours)
{
    cupola_profile *profile = start(0);
    launch(1, NULL);
    queued_until += 5000;
    nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
    launch(1, NULL);
    CHECK(says(profile, CUPOLA_PROFILE_TEXT, "2  500 us  250 us"));
}

TEST(another_librarys_capture_gets_no_event)
{
    cupola_profile *profile = start(0);
    cupola_device *device;
    cupola_stream *stream;
    CUstream theirs;
    CHECK_OK(cupola_current_device(&device));
    CHECK(driver.cuStreamCreate(&theirs, CUPOLA_STREAM_NON_BLOCKING) == 0);
    CHECK_OK(cupola_stream_borrow(device, (uintptr_t)theirs, &stream));
    fake_captured_stream = theirs;
    launch(3, stream);
    fake_captured_stream = NULL;
    CHECK(!events_recorded);
    cupola_stream_destroy(stream);
    driver.cuStreamDestroy_v2(theirs);
    CHECK(says(profile, CUPOLA_PROFILE_TEXT, "no work"));
}

TEST(a_full_timeline_says_what_it_lacks)
{
    cupola_profile *profile = start(CUPOLA_PROFILE_TIMELINE);
    keeps_up = true;
    launch(STORE_EVENTS + 5, NULL);
    keeps_up = false;
    CHECK(
        says(profile, CUPOLA_PROFILE_HTML, "first 1,048,576 pieces of work, and not the last 5."));
}

TEST(misuse)
{
    cupola_profile *profile = start(0);
    CHECK_ERROR(cupola_profile_start(64, &profile), CUPOLA_ERROR_INVALID, "0x40");
    CHECK_ERROR(cupola_profile_start(CUPOLA_PROFILE_LINES, &profile), CUPOLA_ERROR_UNSUPPORTED,
                "CUPOLA_DEVICE=cpu");
    CHECK_ERROR(cupola_profile_write(profile, CUPOLA_PROFILE_TEXT, stdout), CUPOLA_ERROR_INVALID,
                "stop it first");
    CHECK_OK(cupola_profile_stop(profile));
    CHECK_ERROR(cupola_profile_write(profile, CUPOLA_PROFILE_TRACE, stdout), CUPOLA_ERROR_INVALID,
                "no timeline");
    cupola_profile_destroy(profile);
}
