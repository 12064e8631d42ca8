/* A pass through NVRTC. It compiles on a thread of its own (long_call.h), from a copy of its input.
 */
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/os/file.h"
#include "base/os/long_call.h"
#include "compile/source/curand.h"
#include "compile/source/legacy.h"
#include "compile/source/standins.h"
#include "compile/tools/nvrtc_api.h"
#include "compile/tools/nvrtc_files.h"
#include "compile/tools/pass.h"

#define LIBRARY_TABLE nvrtc_api
static const library_symbol symbols[] = {NVRTC_SYMBOLS(LIBRARY_SYMBOL)};

/* NVRTC asks the loader for its built-ins by name, which finds them only if they are loaded
 * already or lie in a folder that it searches. */
static cupola_status open_builtins(const toolkit *kit, const nvrtc_api *api)
{
    arena memory = {0};
    const char *name = arena_format(&memory, "libnvrtc-builtins.so.%d.%d", api->major, api->minor);
    const char *path =
        name ? path_join(&memory, path_folder(&memory, kit->nvrtc.path), name) : NULL;
    void *handle;
    cupola_status status =
        path ? library_open(file_exists(path) ? path : name, &handle) : status_no_memory();
    arena_destroy(&memory);
    return status;
}

static void list_archs(nvrtc_api *api)
{
    int count = 0;
    api->archs_result = api->nvrtcGetNumSupportedArchs(&count);
    api->arch_count = (size_t)count <= COUNT_OF(api->archs) ? (size_t)count : 0;
    if (api->arch_count)
        api->archs_result = api->nvrtcGetSupportedArchs(api->archs);
}

static cupola_status open_library(const toolkit *kit, nvrtc_api *api)
{
    void *handle;
    TRY(library_open(kit->nvrtc.path, &handle));
    TRY(library_bind(handle, symbols, COUNT_OF(symbols), api));
    api->nvrtcVersion(&api->major, &api->minor);
    api->set_flow_callback = NULL;
    library_bind_optional(handle, "nvrtcSetFlowCallback", (void *)&api->set_flow_callback);
    nvrtc_files_intercept(handle);
    list_archs(api);
    return open_builtins(kit, api);
}

cupola_status nvrtc_open(const toolkit *kit, nvrtc_api *api)
{
    TRY(long_call_enter());
    cupola_status status = open_library(kit, api);
    long_call_leave();
    if (!status || cupola_status_code(status) == CUPOLA_ERROR_MEMORY)
        return status;
    cupola_status broken = status_error(CUPOLA_ERROR_UNAVAILABLE,
                                        "the NVRTC at %s is unusable: %s" STATUS_FIX
                                        "install it again, with all its files from one release",
                                        kit->nvrtc.path, cupola_status_message(status));
    cupola_status_destroy(status);
    return broken;
}

typedef struct run {
    long_call call;
    nvrtc_api api;
    const toolkit *kit;
    arena memory;
    const char *name;
    text source;
    words arguments, header_names, headers, expressions;
    bool with_cubin;

    nvrtcProgram program;
    cupola_status status;
    pass_output output;
    dependencies files;
} run;

static void destroy_run(long_call *call)
{
    run *job = (run *)call;
    cupola_status_destroy(job->status);
    pass_output_clear(&job->output);
    dependencies_destroy(&job->files);
    text_destroy(&job->source);
    arena_destroy(&job->memory);
    free(job);
}

static cupola_status check(const run *job, nvrtcResult result)
{
    if (result == NVRTC_SUCCESS)
        return NULL;
    if (result == NVRTC_ERROR_OUT_OF_MEMORY)
        return status_no_memory();
    return status_error(CUPOLA_ERROR_COMPILE, "NVRTC failed with %s",
                        job->api.nvrtcGetErrorString(result));
}

static int release_of(const nvrtc_api *api)
{
    return 100 * api->major + api->minor;
}

static void add_copies(words *list, const char *prefix, const words *added)
{
    for (size_t i = 0; i < added->count; i++)
        words_add(list, arena_format(list->memory, "%s%s", prefix, added->items[i]));
}

static cupola_status list_arguments(run *job, const pass_input *input, const words *shortcuts)
{
    words *arguments = &job->arguments;
    char arch[16];
    TRY(check(job, job->api.archs_result));
    TRY(pass_choose_arch(input, job->api.archs, job->api.arch_count, arch, &job->with_cubin));
    words_add(arguments, arena_format(&job->memory, "--gpu-architecture=%s_%s",
                                      job->with_cubin ? "sm" : "compute", arch));
    words_add(arguments, input->debug || input->flags->debug ? "-G" : "-lineinfo");
    words_add(arguments, "-default-device");
    words_add(arguments, "-device-int128");
    words_add(arguments, "--pre-include=cupola/prelude.h");
    /* NVRTC's own cache would start the driver, which a process that forks later must not. */
    if (release_of(&job->api) >= 1209)
        words_add(arguments, "--no-cache");
    words_add_all(arguments, shortcuts->items);
    if (input->standard)
        words_add(arguments, arena_format(&job->memory, "--std=%s", input->standard));
    if (legacy_pow_flag(input->facts->habits))
        words_add(arguments, legacy_pow_flag(input->facts->habits));
    add_copies(arguments, "-D", &input->facts->implied_macros);
    add_copies(arguments, "", &input->remedies);
    add_copies(arguments, "", &input->flags->nvrtc);
    add_copies(arguments, "-I", &input->flags->include_folders);
    add_copies(arguments, "-I", &input->facts->copy_folders);
    add_copies(arguments, "-I", &input->kit->header_folders);
    return arguments->failed ? status_no_memory() : NULL;
}

static cupola_status copy_source(run *job, const pass_input *input)
{
    for (const embedded_file *header = standin_headers; header->name; header++) {
        if (words_contain(&input->facts->own_headers, header->name))
            continue;
        words_add(&job->header_names, header->name);
        words_add(&job->headers, header->contents);
    }
    add_copies(&job->header_names, "", &input->facts->copy_names);
    add_copies(&job->headers, "", &input->facts->copies);
    pass_write_source(input, &job->source);
    job->name = arena_string(&job->memory, input->name);
    /* The prelude declares the probe and never defines it, so it leaves nothing in the code. */
    for (size_t i = 0; i < input->probes.count; i++)
        words_add(&job->expressions, arena_format(&job->memory, PROBE "<%zu, decltype(%s)>", i,
                                                  input->probes.items[i]));
    bool failed = !job->name || job->source.failed || job->header_names.failed ||
                  job->headers.failed || job->expressions.failed;
    return failed ? status_no_memory() : NULL;
}

static cupola_status fetch(run *job, nvrtcResult (*measure)(nvrtcProgram, size_t *),
                           nvrtcResult (*get)(nvrtcProgram, char *), bool is_text, text *out)
{
    size_t size;
    TRY(check(job, measure(job->program, &size)));
    char *bytes = ARENA_NEW(&job->memory, char, size + 1);
    if (!bytes)
        return status_no_memory();
    if (size)
        TRY(check(job, get(job->program, bytes)));
    if (is_text)
        text_add(out, bytes);
    else
        text_add_bytes(out, bytes, size);
    return out->failed ? status_no_memory() : NULL;
}

static cupola_status collect(run *job)
{
    const nvrtc_api *api = &job->api;
    pass_output *output = &job->output;
    TRY(fetch(job, api->nvrtcGetPTXSize, api->nvrtcGetPTX, true, &output->ptx));
    if (job->with_cubin)
        TRY(fetch(job, api->nvrtcGetCUBINSize, api->nvrtcGetCUBIN, false, &output->cubin));
    for (size_t i = 0; i < job->expressions.count; i++) {
        const char *symbol;
        TRY(check(job, api->nvrtcGetLoweredName(job->program, job->expressions.items[i], &symbol)));
        words_add(&output->probe_symbols, arena_string(&job->memory, symbol));
    }
    output->built = true;
    return output->probe_symbols.failed ? status_no_memory() : NULL;
}

static int cancels(void *call, void *reserved)
{
    (void)reserved;
    return long_call_is_unwanted(call);
}

static cupola_status compile(run *job)
{
    const nvrtc_api *api = &job->api;
    TRY(check(job, api->nvrtcCreateProgram(&job->program, job->source.data, job->name,
                                           (int)job->headers.count, job->headers.items,
                                           job->header_names.items)));
    for (size_t i = 0; i < job->expressions.count; i++)
        TRY(check(job, api->nvrtcAddNameExpression(job->program, job->expressions.items[i])));
    if (api->set_flow_callback)
        TRY(check(job, api->set_flow_callback(job->program, cancels, &job->call)));
    nvrtc_files_begin(job->kit, &job->call, &job->files);
    nvrtcResult result =
        api->nvrtcCompileProgram(job->program, (int)job->arguments.count, job->arguments.items);
    nvrtc_files_end();
    text *log = &job->output.log;
    TRY(fetch(job, api->nvrtcGetProgramLogSize, api->nvrtcGetProgramLog, true, log));
    if (result == NVRTC_ERROR_COMPILATION || result == NVRTC_ERROR_INVALID_OPTION)
        return NULL;
    TRY(status_suffix(check(job, result), "\n%s", text_string(log)));
    return collect(job);
}

static void compile_on_thread(long_call *call)
{
    run *job = (run *)call;
    job->status = compile(job);
    if (job->program)
        job->api.nvrtcDestroyProgram(&job->program);
}

static cupola_status hand_over(run *job, const pass_input *input, pass_output *output)
{
    words lowered = output->probe_symbols;
    add_copies(&lowered, "", &job->output.probe_symbols);
    *output = job->output;
    output->probe_symbols = lowered;
    dependencies_merge(input->files, &job->files);
    cupola_status status = job->status;
    job->output = (pass_output){0};
    job->status = NULL;
    return status || !lowered.failed ? status : status_no_memory();
}

static cupola_status run_once(const pass_input *input, const nvrtc_api *api, const words *shortcuts,
                              pass_output *output)
{
    run *job = calloc(1, sizeof *job);
    if (!job)
        return status_no_memory();
    *job = (run){
        .call = {.run = compile_on_thread, .destroy = destroy_run}, .api = *api, .kit = input->kit};
    job->arguments = job->header_names = job->headers = job->expressions =
        job->output.probe_symbols = (words){.memory = &job->memory};
    cupola_status status = list_arguments(job, input, shortcuts);
    if (!status)
        status = copy_source(job, input);
    if (!status) {
        TRY(long_call_run(&job->call, input->polls));
        status = hand_over(job, input, output);
    }
    destroy_run(&job->call);
    return status;
}

/* Flags that save time by leaving out what the source seems not to use. A sixth of a small compile
 * goes on declaring textures, surfaces and the runtime's types, which --minimal leaves out. */
static void list_shortcuts(const pass_input *input, const nvrtc_api *api, words *flags)
{
    const source_facts *facts = input->facts;
    if (!facts->uses_runtime && !facts->untraceable && !input->flags->relocatable &&
        !input->remedies.count && release_of(api) >= 1204)
        words_add(flags, "--minimal");
    curand_add_shortcuts(facts->curand_uses, flags);
}

/* With shortcuts only a success is believed, so no message ever depends on them. */
cupola_status nvrtc_run(const pass_input *input, pass_output *output)
{
    nvrtc_api api;
    words shortcuts = {.memory = input->remedies.memory};
    TRY(nvrtc_open(input->kit, &api));
    list_shortcuts(input, &api, &shortcuts);
    TRY(shortcuts.failed ? status_no_memory() : run_once(input, &api, &shortcuts, output));
    if (!shortcuts.count || (output->built && !curand_table_is_missing(text_string(&output->ptx))))
        return NULL;
    pass_output_clear(output);
    return run_once(input, &api, &(words){0}, output);
}
