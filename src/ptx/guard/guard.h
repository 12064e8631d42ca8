/* The guard pass: from a kernel to its twin, which checks its accesses and records what goes wrong.
 *
 * The twin is a module of its own. It has the kernel's name and parameters, and then one more: a
 * guard_header, a guard_region for each of `pointers`, and a guard_limit for each of `limits`. It
 * has no variables of the program's: it reaches those of the plain module by their addresses,
 * __constant__ ones too. The structures here are laid out as the twin reads and writes them.
 */
#ifndef PTX_GUARD_GUARD_H
#define PTX_GUARD_GUARD_H

#include "base/status.h"
#include "ptx/ir.h"

/* A read that misses its region by no more than this gives zero, and the thread goes on. */
#define GUARD_NEAR_BYTES 65536

/* Constants of the twin's. The first is to be filled once with the address of each of its
 * `globals`, and the second before each launch with the variables that it has `copied`. Each is
 * there only if its list is not empty. */
#define GUARD_LINKS "cupola_guard_links"
#define GUARD_COPIES "cupola_guard_copies"

/* Whose a region is: one of these, or else the address at which an allocation starts. */
enum {
    GUARD_NOBODY,
    GUARD_FREED,
    GUARD_DEEPER,         /* see guard_entry */
    GUARD_READ_ONLY,      /* an allocation that kernels must not write */
    GUARD_FIRST_VARIABLE, /* plus the variable's index */
    GUARD_FIRST_ADDRESS = 65536
};

/* Added to a pointer that was loaded from memory, to make an owner. Such a region may be only a
 * part of the true one, or empty, so the examiner looks the pointer up again. */
#define GUARD_LOADED ((uint64_t)1 << 63)

/* What a pointer may reach. Addresses are generic, and compare as signed numbers. */
typedef struct guard_region {
    uint64_t start, end, owner;
} guard_region;

/* For a pointer of which nothing is known: all but the neighbourhood of null. */
#define GUARD_OPEN ((guard_region){GUARD_FIRST_ADDRESS, INT64_MAX - UINT32_MAX, GUARD_NOBODY})

/* For the pointers from `from` up to the next entry's. If the owner is GUARD_DEEPER, the answer is
 * in the table at `start`, whose count is `end`. */
typedef struct guard_entry {
    uint64_t from;
    guard_region region;
} guard_entry;

/* The allocation in which a pointer was found, or the space between two. The twins write these, and
 * all start empty. */
typedef struct guard_recent {
    _Alignas(16) uint64_t start;
    uint64_t end;
} guard_recent;

#define GUARD_RECENT_POINTERS 16384
#define GUARD_RECENT_SLOTS 4096

/* A pointer's place in these is only a guess, so any answer may stand anywhere. */
typedef struct guard_answers {
    guard_recent by_pointer[GUARD_RECENT_POINTERS];
    guard_recent by_slot[GUARD_RECENT_SLOTS]; /* by the address that it was loaded from */
} guard_answers;

/* It gives the regions of pointers that are loaded from memory. */
typedef struct guard_table {
    guard_answers recent;
    guard_entry entries[]; /* they rise from 0 */
} guard_table;

/* A record is written in pieces of 16 bytes, each of which arrives whole. They end with the same
 * tag, which is the writer's own, and not 0. */
typedef struct guard_piece {
    _Alignas(16) uint32_t words[3];
    uint32_t tag;
} guard_piece;

/* The first two words of a piece that is not an index are a 64-bit number. */
typedef enum guard_piece_name {
    GUARD_PIECE_ADDRESS, /* or an assert's line; then the site, counted from 1 */
    GUARD_PIECE_SERIAL,  /* from the launch's header; then 1 if the fault is fatal */
    GUARD_PIECE_START,   /* these three are the region; for an assert, that of its message */
    GUARD_PIECE_END,
    GUARD_PIECE_OWNER,
    GUARD_PIECE_THREAD,
    GUARD_PIECE_BLOCK,
    GUARD_PIECES
} guard_piece_name;

typedef struct guard_record {
    guard_piece pieces[GUARD_PIECES];
} guard_record;

/* More than the threads that run at once, each of which adds its own number to a claim. */
#define GUARD_BIDS (1 << 24)

/* No fewer than the warps that run at once. Each has a record of its own in each launch. */
#define GUARD_LOG_SIZE 16384

/* All the twins on a device write to one. A launch adds a few records for its first fatal fault,
 * and a site adds a few for the first that is not, however often its twin is launched. */
typedef struct guard_log {
    guard_record records[GUARD_LOG_SIZE];
    uint32_t has_news; /* set after each record */
} guard_log;

typedef struct guard_header {
    uint64_t serial; /* a multiple of GUARD_BIDS, and not 0 */
    uint64_t claim;  /* the address of a word that holds less than `serial` until a thread faults */
    uint64_t log;    /* the address of the device's guard_log */
    uint64_t table;  /* only if the twin `looks_up` */
    uint32_t table_count;
    uint32_t stack; /* only if it `has_deep_stack`: how many bytes its calls may take */
} guard_header;

/* The least and the greatest value of an index at which some accesses are all good. */
typedef struct guard_limit {
    uint32_t least, most;
} guard_limit;

/* Accesses to the bytes from `low` to `high` after a kernel's parameter + `scale` * an index. */
typedef struct guard_indexing {
    uint32_t pointer, scale;    /* the first is an index of the twin's `pointers` */
    int32_t low, high, aligned; /* the byte at `aligned` must have `alignment` */
    uint32_t alignment, writes;
} guard_indexing;

/* How the host finds a guard_limit, for each launch. */
typedef struct guard_limit_rule {
    uint32_t is_signed, count;
    guard_indexing uses[4];
} guard_limit_rule;

#define GUARD_MOST_LIMITS 16

/* Of the parameter that a twin's function has more than the plain one. */
static inline size_t guard_added_size(uint32_t pointer_count, uint32_t limit_count)
{
    return sizeof(guard_header) + pointer_count * sizeof(guard_region) +
           limit_count * sizeof(guard_limit);
}

typedef enum guard_action {
    GUARD_READ,
    GUARD_WRITE,
    GUARD_ATOMIC,
    GUARD_ASSERT,
    GUARD_TRAP,
    GUARD_CALL,    /* through a pointer to no function */
    GUARD_OVERFLOW /* of the stack */
} guard_action;

typedef struct guard_site {
    const ptx_function *function;
    uint32_t instruction;
    guard_action action;
    uint32_t size, alignment; /* of the access, in bytes; where its size varies, the least */
    bool is_made_if_near;     /* a read that no zero can stand in for, such as of a matrix */
} guard_site;

typedef struct guard_copy {
    uint32_t global, place; /* the first is an index of the twin's `globals` */
} guard_copy;

/* It refers to the module that it was made from. Start from {0}. */
typedef struct guard_twin {
    arena memory;
    text ptx;
    /* The same as two modules, since the examiner's is the same for many twins and need be
     * assembled only once. They are empty if the twin checks nothing. */
    text checked_part, examiner_part;
    guard_site *sites;
    size_t site_count, site_capacity;
    const uint32_t *pointers;     /* offsets of words among the kernel's packed parameters */
    const ptx_variable **globals; /* those of the plain module that it uses */
    guard_limit_rule *limits;
    guard_copy *copied; /* they rise in both fields */
    uint32_t pointer_count, global_count, limit_count, copied_count;
    const char *gap;             /* what it cannot check, as words to follow "where it"; or NULL */
    uint32_t most_registers;     /* the limit that it is to be assembled with, or 0 */
    uint32_t examiner_registers; /* likewise, for `examiner_part` */
    bool looks_up;
    bool waits;          /* it has a loop that may be waiting for another block */
    bool has_deep_stack; /* it recurses or calls alloca, so the driver cannot size its stack */
} guard_twin;

#define GUARD_REGISTER_FILE 65536 /* registers of a multiprocessor, and the most of a block */

typedef struct guard_options {
    /* Whether to check the accesses of an instruction. NULL checks them all. */
    bool (*needs_check)(const void *context, const char *function, uint32_t instruction);
    const void *context;
    /* A thread's registers in the plain kernel, and the most that its largest block allows. With 0
     * for the second, there is no limit. */
    uint32_t plain_registers, most_registers;
    bool is_resident;      /* as many blocks must run at once as of the plain kernel */
    bool copies_constants; /* it reads them from GUARD_COPIES, which is filled before each launch */
    bool tolerates;        /* a bad access is dropped, and is not fatal */
    bool measures_stack;   /* the device has a stack that `stacksave` shows to grow down */
} guard_options;

/* A kernel that cannot have a twin gives CUPOLA_ERROR_UNSUPPORTED, with the reason. The caller
 * destroys `twin` in any case. */
MUST_USE cupola_status guard_make_twin(const ptx_module *module, const ptx_function *kernel,
                                       const guard_options *options, guard_twin *twin);

/* Frees its three texts. */
void guard_twin_drop_ptx(guard_twin *twin);
void guard_twin_destroy(guard_twin *twin);

/* A pointer to a function is an address in the plain module, which its twins can learn only from a
 * table in that module. This appends the table's declaration, if the module needs one. */
MUST_USE cupola_status guard_list_functions(const ptx_module *module, text *out);

#endif
