/* The examiner: the one function of a twin that checks accesses exactly, and records faults. */
#ifndef PTX_GUARD_EXAMINER_H
#define PTX_GUARD_EXAMINER_H

#include "ptx/guard/guard.h"

/* It takes the generic addresses of a guard_header and of a frame, the address of a row, and the
 * thread's count of bad accesses. It returns 64 bits: a mask of what may be done, and above that
 * the new count. */
#define GUARD_EXAMINE "cupola_guard_examine"

/* The frame holds the addresses, sizes and regions to which the rows refer. */
#define GUARD_FRAME "cupola_guard_frame"
#define GUARD_ROWS "cupola_guard_rows"

enum {
    ROW_IS_LAST = 1 << 0,          /* of the call */
    ROW_READS = 1 << 1,            /* so that a near miss is not fatal */
    ROW_MADE_IF_NEAR = 1 << 2,     /* as in guard_site */
    ROW_SIZE_IN_FRAME = 1 << 3,    /* as 64 bits, after the address */
    ROW_FAILS = 1 << 4,            /* it is no access, but a fatal fault to record */
    ROW_TOLERATES = 1 << 5,        /* as in guard_options */
    ROW_ENDS = 1 << 6,             /* a fatal fault ends the thread */
    ROW_REGION_IN_HEADER = 1 << 7, /* its place is after the header, and not in the frame */
    ROW_TRAPS = 1 << 8             /* the thread cannot exit, so only a trap can stop it */
};

/* What is known of an access before the twin runs. */
typedef struct examiner_row {
    uint64_t claim; /* for a fault that is not fatal; it starts at 0 */
    uint32_t flags, site;
    uint32_t address, region; /* places in the frame */
    int32_t offset;           /* to add to the address */
    uint32_t size, misaligning_bits;
    /* A vector that is read has a bit of the mask for each part, and anything else has one. */
    uint32_t bits, first_bit, part_shift; /* a part has 1 << `part_shift` bytes */
} examiner_row;

/* Appends its signature, with no line end, and then its body. Without `looks_up`, it takes no
 * region of a loaded pointer. */
void guard_declare_examiner(text *out);
void guard_write_examiner(text *out, bool looks_up);

#endif
