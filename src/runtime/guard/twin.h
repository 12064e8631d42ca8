/* A kernel's checked twins on one device: building them, and keeping them like the plain kernel. */
#ifndef RUNTIME_GUARD_TWIN_H
#define RUNTIME_GUARD_TWIN_H

#include "ptx/guard/guard.h"
#include "runtime/module/module.h"

/* A twin's kind is one of the first three, with any of the rest. */
enum {
    TWIN_FULL,
    TWIN_GUESSED, /* it checks what verdicts_expects_check names */
    TWIN_PARTIAL, /* or verdicts_needs_check */
    TWIN_SCOPE = 3,
    TWIN_TOLERATES = 4,
    TWIN_RESIDENT = 8, /* as many blocks must run at once as of the plain kernel */
    TWIN_COPIES = 16   /* it reads copies of the constants (copies.h) */
};

typedef enum twin_stage {
    TWIN_NEW,
    TWIN_QUEUED,
    TWIN_ASSEMBLING,
    TWIN_ASSEMBLED /* or `failure` is set */
} twin_stage;

#define TWIN_TRIALS 32

/* A launch that will have proved its like once it has ended with no fault. */
typedef struct trial {
    uint64_t key, stamp;
    bool is_unordered; /* its stream */
} trial;

/* What a launch reads comes first. */
typedef struct twin {
    _Atomic(struct twin *) next;
    unsigned kind;
    atomic_bool is_ready;          /* it is loaded, or cannot be */
    atomic_bool is_explained;      /* and the program has been told what it leaves unchecked */
    atomic_bool has_strayed;       /* some launch of it has left a record */
    atomic_uint attribute_changes; /* how many of the plain kernel's it has followed */
    backend_kernel *loaded;        /* NULL if it cannot run */
    uint32_t most_threads;         /* in a block; nearly always as many as the plain kernel takes */
    guard_twin plan;
    backend_copy *refreshes; /* that fill its copies of the constants; in the plan's memory */
    uint32_t refresh_count;

    cupola_kernel *kernel;
    cupola_device *device;
    const image *origin;
    const ptx_module *parsed;
    uint32_t plain_registers;
    image *code;
    backend_module *module;
    uint64_t nanoseconds; /* spent building it */
    cupola_status failure;
    twin_stage stage; /* these two are builder.c's */
    struct twin *next_queued;
    trial trials[TWIN_TRIALS]; /* under the runtime's lock */
} twin;

static inline twin *twin_find(const kernel_part *part, unsigned kind)
{
    twin *found = part->twins;
    while (found && found->kind != kind)
        found = found->next;
    return found;
}

/* Finds it, or adds one that is not built yet. The kernel is loaded, and the device entered. */
MUST_USE cupola_status twin_add(cupola_kernel *kernel, cupola_device *device, unsigned kind,
                                twin **added);

/* Writes and assembles its code, or sets its `failure`. It calls neither the device nor a hook. */
void twin_assemble(twin *checked);

/* Makes it ready. If it turns out that it cannot run, that is no error: `failure` says why. */
MUST_USE cupola_status twin_load(twin *checked);

/* Gives it the attributes that the plain kernel has now. */
MUST_USE cupola_status twin_follow_attributes(twin *checked);

/* Destroys all of a part's, once their launches have ended and been reported. */
void twins_destroy(kernel_part *part);

/* If a module's kernels call through pointers, its twins need it to list its functions. Sets
 * `listed` to an image whose PTX does, and which refers to `code`; or leaves it NULL. */
MUST_USE cupola_status twin_list_functions(const image *code, image **listed);

#endif
