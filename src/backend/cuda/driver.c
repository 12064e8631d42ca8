#include "backend/cuda/driver.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "backend/cuda/operations.h"
#include "backend/history.h"
#include "base/list.h"
#include "base/settings.h"

driver_api driver;

#define LIBRARY_TABLE driver_api
static const library_symbol symbols[] = {DRIVER_SYMBOLS(LIBRARY_SYMBOL)};

static char opened_path[PATH_MAX];

cupola_status driver_open(void)
{
    void *handle;
    TRY(library_open("libcuda.so.1", &handle));
    if (!realpath(library_path(handle), opened_path))
        snprintf(opened_path, sizeof opened_path, "%s", library_path(handle));
    TRY(library_bind(handle, symbols, COUNT_OF(symbols), &driver));
    /* From CUDA 12.8. It does not look for errors in pending work, which takes microseconds. */
    library_bind_optional(handle, "cuEventElapsedTime_v2", (void *)&driver.cuEventElapsedTime);
    return NULL;
}

static cupola_status bind_locked(driver_table *table)
{
    void *handle;
    if (table->is_bound)
        return NULL;
    TRY(library_open("libcuda.so.1", &handle));
    TRY(library_bind(handle, table->symbols, table->count, table->api));
    table->is_bound = true;
    return NULL;
}

cupola_status driver_bind(driver_table *table)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (table->is_bound)
        return NULL;
    pthread_mutex_lock(&lock);
    cupola_status status = bind_locked(table);
    pthread_mutex_unlock(&lock);
    return status;
}

const char *driver_path(void)
{
    return opened_path[0] ? opened_path : NULL;
}

/* After one of these the driver fails every call with the same result. */
static bool is_fatal(CUresult result)
{
    /* By number, since CUDA 12's cuda.h lacks some of the names. */
    enum {
        CONTAINED = 226,
        TENSOR_MEMORY_LEAK = 721,
        MPS_CLIENT_TERMINATED = 810,
        EXTERNAL_DEVICE = 911
    };
    int number = (int)result;
    return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
           result == CUDA_ERROR_ASSERT ||
           (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED) ||
           number == CONTAINED || number == TENSOR_MEMORY_LEAK || number == MPS_CLIENT_TERMINATED ||
           number == EXTERNAL_DEVICE;
}

/* Whether the cause is a kernel, rather than the hardware or a server. */
static bool blames_kernel(CUresult result)
{
    return result >= CUDA_ERROR_ILLEGAL_ADDRESS && result < CUDA_ERROR_NOT_SUPPORTED;
}

static cupola_code code_of(CUresult result)
{
    switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
        return CUPOLA_ERROR_MEMORY;
    case CUDA_ERROR_NOT_FOUND:
        return CUPOLA_ERROR_NOT_FOUND;
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
        return CUPOLA_ERROR_LAUNCH;
    case CUDA_ERROR_NOT_SUPPORTED:
        return CUPOLA_ERROR_UNSUPPORTED;
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NOT_READY:
        return CUPOLA_ERROR_UNAVAILABLE;
    case CUDA_ERROR_UNKNOWN:
        return CUPOLA_ERROR_UNKNOWN;
    default:
        return CUPOLA_ERROR_INVALID;
    }
}

static void word_suspects(const cuda_device *device, text *message)
{
    text names = {0};
    int count = history_list(device->ordinal, &names);
    if (count)
        text_format(message, "\n  %s %s",
                    count == 1 ? "the last kernel launched was"
                               : "the last kernels launched, newest first, were",
                    text_string(&names));
    else
        text_add(message, "\n  Cupola launched none on it, so the kernel was another library's");
    text_destroy(&names);
}

static const char *advise(CUresult result)
{
    const char *guard = setting_string("CUPOLA_GUARD");
    if (result == CUDA_ERROR_LAUNCH_TIMEOUT)
        return "this GPU drives a display, whose watchdog ends any kernel that runs for more than "
               "a "
               "few seconds: split the work into shorter launches, or use a GPU with no display";
    if (guard && strcasecmp(guard, "off") == 0)
        return "run again without CUPOLA_GUARD=off to check every launch, and be told the line";
    return "the fault is in a module with guard=\"off\", in code that the guard cannot check, or "
           "in "
           "another library's: run the program under compute-sanitizer";
}

static void word_kernel_failure(CUresult result, const cuda_device *device, text *message)
{
    text_format(message, ": a kernel %s, and the GPU is unusable until the process ends",
                result == CUDA_ERROR_LAUNCH_TIMEOUT ? "ran for too long" : "went wrong unchecked");
    if (device)
        word_suspects(device, message);
    text_format(message, "\n  %s", advise(result));
}

/* Only a device's first report is a launch error, so that exit can tell whether it has been seen.
 */
static cupola_status explain_fatal(CUresult result, text *message)
{
    cuda_device *device = cuda_entered_device();
    if (device && atomic_exchange(&device->is_lost, true)) {
        text_format(message, ": device %d is still unusable after the %s earlier", device->ordinal,
                    blames_kernel(result) ? "kernel that went wrong" : "failure");
        return status_from_text(CUPOLA_ERROR_INVALID, message);
    }
    if (blames_kernel(result))
        word_kernel_failure(result, device, message);
    else
        text_add(message, ": the GPU is unusable until the process ends, so start it again");
    cupola_status status = status_from_text(CUPOLA_ERROR_LAUNCH, message);
    return status_with_fault(status, &(cupola_fault){.kind = "unchecked"});
}

cupola_status driver_error(CUresult result, const char *call)
{
    text message = {0};
    text_add_bytes(&message, call, strcspn(call, "_"));
    const char *phrase = NULL;
    if (driver.cuGetErrorString(result, &phrase) == 0 && phrase)
        text_format(&message, " failed: %s", phrase);
    else
        text_format(&message, " failed: error %d", result);
    if (result == CUDA_ERROR_NOT_INITIALIZED)
        text_add(&message,
                 ": the usual cause is that this process was forked after its parent started "
                 "CUDA, perhaps through another library" STATUS_FIX DRIVER_USE_SPAWN);
    return is_fatal(result) ? explain_fatal(result, &message)
                            : status_from_text(code_of(result), &message);
}
