/* A program: a kernel in the form that the CPU device interprets.
 *
 * PTX has hundreds of instruction forms, with guards, vectors and many types. A program has only
 * simple *ops*, each with at most one result and three sources. For example,
 *
 *     @p ld.global.v2.f32 {a, b}, [x];
 *
 * becomes a branch around two OP_LOAD_32. A register is a predicate, or is 32 or 64 bits wide; a
 * narrower value has anything in its upper bits.
 *
 * Ops are ordered so that every jump goes forward, except the last of a loop (lower/order.c). So
 * of two threads in one call, the one at the lower op is behind. */
#ifndef CPU_PROGRAM_H
#define CPU_PROGRAM_H

#include "backend/cpu/memory/address.h"
#include "ptx/ir.h"

#define BATCH_LANES 512
#define NARROW_LANES 256
#define CHUNK_LANES 32 /* lanes are skipped, or not, this many at a time */
#define BATCH_CHUNKS (BATCH_LANES / CHUNK_LANES)
#define WARP_LANES 32
#define BARRIER_COUNT 16
#define LOCAL_GRAIN 8 /* bytes of one thread's local memory that lie together */

typedef union lane_mask {
    uint64_t words[BATCH_LANES / 64];
    uint32_t chunks[BATCH_CHUNKS];
} lane_mask;

typedef enum register_kind {
    REGISTER_NONE,
    REGISTER_PREDICATE,
    REGISTER_32,
    REGISTER_64
} register_kind;

/* The union of two shapes' bits is at least the wider of them. */
typedef enum register_shape {
    SHAPE_UNIFORM, /* terms[0] in every lane */
    SHAPE_LINEAR,  /* plus terms[1 + axis] times the lane's coordinate along each axis */
    SHAPE_VARYING
} register_shape;

/* A register's head; all zeros is the value 0. But for a predicate, there follows room for one
 * chunk of a uniform value and then, but for a constant, room for every lane. */
typedef struct cpu_register {
    uint64_t terms[4];    /* zero-extended, in a 32-bit register */
    const void *view;     /* the lanes, or NULL if they have not been worked out from the terms */
    uint32_t reach;       /* lane i is at view[i & reach], for i at the start of a chunk */
    register_shape shape; /* of a predicate only a hint: varying if it follows varying values */
    _Alignas(64) lane_mask bits; /* of a predicate */
} cpu_register;

#define CONSTANT_SIZE (sizeof(cpu_register) + CHUNK_LANES * sizeof(uint64_t))

/* A source is a byte offset into the frame's registers or, plus this, into the constants. */
#define SOURCE_CONSTANT 1U

typedef enum op_code {
    /* These are the scheduler's. All but JUMP and BRANCH go on at the next op, if at all. */
    OP_JUMP,   /* to `target` */
    OP_BRANCH, /* to `target` if predicate a, or with `invert` if not */
    OP_CALL,   /* the function at address a, with `call` */
    OP_RETURN, /* in a kernel, the same as EXIT */
    OP_EXIT,
    OP_TRAP,
    OP_BARRIER,   /* number a, for b threads or 0 for all, with vote c; `size` is a barrier_role */
    OP_WARP_SYNC, /* waits for the lanes that mask a names, and offers them b */

    OP_FIRST_PLAIN,
    OP_MOVE = OP_FIRST_PLAIN,
    OP_SELECT,        /* predicate c ? a : b */
    OP_LOGIC,         /* of predicates a and b: bit 2a + b of `offset` */
    OP_SPECIAL,       /* the ptx_special `offset`, along the axis `part` */
    OP_PARAMETER,     /* `size` bytes at `offset` in the kernel's parameters */
    OP_LOCAL_ADDRESS, /* of `offset` in this frame */
    OP_ROUNDING,      /* sets the ptx_rounding `offset` for the float ops that follow */
    OP_FENCE,
    OP_POLL,  /* a thread that may be spinning saw b at a; with `invert`, it saw nothing */
    OP_TALLY, /* the votes at barrier a that were true, or with `invert` false */
    OP_STAGE, /* the low `size` bytes of a go to column `offset` of `target`, for a FORM */
    OP_FORM,  /* runs `form` on rows of `target` columns, whose results start at `offset` */
    OP_FETCH, /* column `offset` of `target` */
    OP_SHUFFLE_SOURCE, /* in the ptx_mode `offset`, with the distance a and the bounds b */
    OP_SHUFFLE,        /* a from thread b of the warp, or its own if b is negative; c is the mask */

    /* These access `span` bytes at a + `offset` in `space`, and move the `size` at `part`. */
    OP_ATOMIC, /* with b and c, as the instruction says */
    OP_LOAD_8,
    OP_LOAD_16,
    OP_LOAD_32,
    OP_LOAD_64,
    OP_STORE_8, /* of b */
    OP_STORE_16,
    OP_STORE_32,
    OP_STORE_64,

#define OPERATION(name, ...) OP_##name,
#define COMPARISON(name, ...) OP_##name,
#include "backend/cpu/operation_table.h"
    OP_COUNT
} op_code;

typedef enum barrier_role {
    BARRIER_WAITS,
    BARRIER_VOTES,
    BARRIER_ARRIVES
} barrier_role;

typedef enum op_space {
    SPACE_GENERIC, /* global and constant addresses are generic ones */
    SPACE_SHARED,
    SPACE_LOCAL,
    SPACE_FRAME /* an offset into the running function's own frame, call arguments included */
} op_space;

/* Bytes of a frame. Both numbers are multiples of LOCAL_GRAIN. */
typedef struct frame_span {
    uint32_t offset, size;
} frame_span;

/* Where one side of a call keeps what is passed. */
typedef struct call_layout {
    const frame_span *params, *results;
    uint32_t param_count, result_count;
} call_layout;

typedef struct cpu_op {
    uint16_t code;
    uint8_t to_kind, from_kinds[3]; /* register_kind */
    uint8_t space, size, span, part;
    bool invert;
    bool is_meeting; /* the batches of a block wait for each other before it */
    /* Lowering numbers registers and labels; allocation turns them into offsets and op indexes. */
    uint32_t to, from[3], target;
    uint32_t slot;        /* the result's bit in a set of live registers; 0 if there is none */
    uint32_t live;        /* where threads can wait: the start of their set in `live_sets` */
    uint32_t instruction; /* in the PTX function */
    int64_t offset;
    union {
        const call_layout *call;
        const struct cpu_form *form;
        const struct thin_loop *loop; /* of a jump back; NULL if the loop has no such form */
    };
} cpu_op;

typedef struct cpu_function {
    const ptx_function *source;
    uint32_t number; /* among the program's functions */
    bool is_users;
    const cpu_op *ops;
    uint32_t op_count;
    uint32_t preamble_ops; /* the first ones, which a batch runs only once (lower/preamble.c) */

    const uint32_t *slot_offsets; /* of the registers' heads */
    uint32_t slot_count, registers_size;
    const uint64_t *live_sets;
    uint32_t live_words; /* in each set */

    /* One thread's local memory. Pointers reach the first `addressable_size` bytes. */
    uint32_t frame_size, addressable_size;
    call_layout passing;
} cpu_function;

typedef struct shared_variable {
    const char *name;
    uint32_t offset, size, alignment;
} shared_variable;

typedef struct cpu_program {
    arena memory;
    const cpu_function *entry;
    const cpu_function **functions; /* by index in the module; NULL if the kernel cannot call it */
    uint32_t module_function_count, function_count;
    uint8_t *constants;

    const shared_variable *shared; /* by segment */
    uint32_t shared_count;         /* of segments, the unused first one included */
    uint32_t dynamic_segment;      /* the last, whose size the launch gives; 0 if there is none */
    uint32_t reserved_segment;     /* the one that %reserved_smem_offset_1 gives, or 0 */
    uint32_t static_shared;        /* bytes as laid out here */
    uint32_t declared_shared;      /* bytes as a GPU lays them out */

    uint32_t live_words, form_columns; /* the most that any function or form needs */
    bool sees_warps;                   /* so a warp must not be split between batches */
    bool counts_barriers;              /* so blocks share no batch */
    bool is_narrow; /* its batches have at most NARROW_LANES (run/lane_layout.h) */
} cpu_program;

void program_destroy(cpu_program *program);

static inline bool op_reads_register(const cpu_op *op, unsigned which)
{
    return op->from_kinds[which] && !(op->from[which] & SOURCE_CONSTANT);
}

static inline bool op_loads(const cpu_op *op)
{
    return op->code >= OP_LOAD_8 && op->code <= OP_LOAD_64;
}

static inline bool op_stores(const cpu_op *op)
{
    return op->code >= OP_STORE_8 && op->code <= OP_STORE_64;
}

static inline bool op_jumps(const cpu_op *op)
{
    return op->code == OP_JUMP || op->code == OP_BRANCH;
}

/* Whether a thread that is parked at this op still needs that register. */
static inline bool slot_is_live(const cpu_function *function, const cpu_op *at, uint32_t slot)
{
    return function->live_sets[at->live + slot / 64] >> slot % 64 & 1;
}

static inline uint64_t function_address(const ptx_function *function)
{
    return region_start(REGION_CODE) + (uint64_t)function->index * CODE_SPACING;
}

static inline uint32_t register_size(register_kind kind)
{
    if (kind == REGISTER_PREDICATE)
        return sizeof(cpu_register);
    /* A row that starts late may be read half a chunk past the last lane. */
    return CONSTANT_SIZE + (BATCH_LANES + CHUNK_LANES / 2) * (kind == REGISTER_64 ? 8 : 4);
}

#endif
