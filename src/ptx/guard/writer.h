/* What the files of the guard pass share while they write one function of a twin. */
#ifndef PTX_GUARD_WRITER_H
#define PTX_GUARD_WRITER_H

#include "ptx/flow.h"
#include "ptx/guard/examiner.h"
#include "ptx/guard/trace.h"

/* The last parameter of each checked function: a guard_header, its regions, and a kernel's limits.
 */
#define GUARD_PARAM "cupola_guard"

/* Holds an address in the plain module, or that of a function, for the next instruction. */
#define GUARD_VARIABLE_REGISTER "%guard_variable"

#define GUARD_COPIES_ALIGNMENT 256

#define GUARD_FUNCTIONS "cupola_guard_functions" /* the plain module's (guard_list_functions) */
#define GUARD_TARGETS "cupola_guard_targets"     /* the same functions in the twin */

/* Accesses through one register or variable, which one test covers. */
typedef struct guard_span {
    guard_access widest;
    int64_t low, high; /* offsets of the first byte, and of the one after the last */
    /* If `index` is set, the register holds `index` * `scale` more than a kernel's parameter. */
    const ptx_operand *index;
    uint32_t scale;
    bool is_signed; /* the index */
    bool writes;
    bool is_tested; /* before its loop, with the result in $safe */
} guard_span;

typedef struct register_use {
    bool is_read;
    bool differs_in_warp; /* probably, since it comes from threadIdx.x */
    /* If its shadow is always that of one load, the register that this writes; or NULL. */
    struct register_use *loaded;
    /* Of such a register: its block, and whether the shadow is needed outside that. */
    uint32_t block;
    bool is_used_later;
    bool needs_no_region; /* its accesses are tested before their loop, so its bounds are empty */
} register_use;

/* The examiner's rows for the whole twin. */
typedef struct row_list {
    text numbers; /* as an initialiser */
    uint32_t count;
} row_list;

typedef struct guard_writer {
    guard_twin *twin;
    const guard_options *options;
    row_list *rows;
    const ptx_variable *functions; /* GUARD_FUNCTIONS, or NULL */
    bool cannot_exit;              /* a barrier would wait for ever for a thread that did */
    bool addresses_params;         /* a kernel's parameters have generic addresses */
    int capability;                /* as in ptx_module */

    const trace *found;
    const ptx_function *function; /* a copy, with GUARD_PARAM and GUARD_VARIABLE_REGISTER last */
    text *out;                    /* one of the next three */
    text opening, body;
    text cold;       /* what follows the body, and only a rare branch reaches */
    uint32_t labels; /* numbers given out so far */
    uint32_t blocks; /* grows with each label or branch written, so equal means the same block */
    bool is_in_loop;
    bool avoids_calls;       /* so the examiner is written out wherever it is needed */
    register_use *uses;      /* by register */
    uint32_t frame_size;     /* the most that a call of the examiner needs */
    uint32_t kept_registers; /* across such a call */
} guard_writer;

/* Short text, returned by value. */
typedef struct phrase {
    char text[32];
} phrase;

/* guard.c */

/* The index of a variable in the twin's `globals`, or `global_count`. */
uint32_t guard_global_index(const guard_twin *twin, const ptx_variable *variable);

/* A copy of the function with one more parameter, of `size` bytes. NULL if memory ran out. */
ptx_function *guard_add_param(arena *memory, const ptx_function *function, const char *name,
                              uint64_t size);

/* constants.c */

/* Fills the twin's `copied`, once it has its `globals`, and gives the size of GUARD_COPIES. */
uint32_t guard_place_copies(const ptx_module *module, guard_twin *twin);

/* If the instruction reads a constant that has a copy, writes it so. */
bool guard_read_copy(guard_writer *w, const ptx_instruction *instruction);

/* gaps.c: sets the `gap` of a twin that has been written. `traces` are by function index. */
MUST_USE cupola_status guard_find_gap(const ptx_module *module, const ptx_reach *reach,
                                      const trace *traces, guard_twin *twin);

/* choice.c: for each instruction, whether it needs a check. NULL if memory ran out. */
bool *guard_choose_checks(const ptx_function *function, const guard_options *options,
                          guard_twin *twin);

/* pressure.c: an estimate for a body that has been written, or UINT32_MAX if memory ran out.
 * `loop_ends` has for each instruction 1 + the last branch back to it, or 0. */
uint32_t guard_kept_registers(const guard_writer *w, const uint32_t *loop_ends,
                              const bool *is_tested);

/* convergence.c: sets `avoids_calls`. False if memory ran out. */
bool guard_survey_loops(guard_writer *w, const uint32_t *loop_ends);

/* body.c: fills the three texts. False if memory ran out. */
bool guard_write_body(guard_writer *w);

/* emit.c */

/* Adds a line. In `format`, $ stands for the prefix of the twin's own registers. */
void guard_emit(guard_writer *w, const char *format, ...) PRINTF_LIKE(2);

/* Labels are numbers. `condition` is "", "@$p" or the like. */
void guard_place(guard_writer *w, uint32_t label);
void guard_branch(guard_writer *w, const char *condition, uint32_t label);

/* What goes before an instruction to give it such a condition. */
phrase guard_prefix(const char *condition);

/* Goes on at `label`, in the cold code. Gives the text to return to. */
text *guard_go_cold(guard_writer *w, uint32_t label);

/* Branches to a new label, which the caller places, if the instruction's guard is false. */
uint32_t guard_skip_unless_guard(guard_writer *w, const ptx_instruction *instruction);

const char *guard_name(const guard_writer *w, const ptx_operand *operand);

/* Loads 64 bits of GUARD_PARAM into $`to`. */
void guard_load_header(guard_writer *w, const char *to, size_t offset);

/* GUARD_VARIABLE_REGISTER, as a register or as an address. */
ptx_operand guard_variable_operand(const guard_writer *w, ptx_operand_kind kind);

/* Gives `copy` operands of its own, with one changed. */
void guard_replace_operand(guard_writer *w, ptx_instruction *copy, uint32_t index,
                           ptx_operand operand);

/* Whether an atomic only changes memory: it returns nothing that is used, and orders nothing. */
bool guard_is_reduction(const guard_writer *w, const ptx_instruction *atomic);

/* The instruction as it is, after a `condition`. */
void guard_print(guard_writer *w, const char *condition, const ptx_instruction *instruction);

/* The instruction alone, with the plain module's variables in place of those that it names. With a
 * `condition`, that replaces its guard. */
void guard_write_redirected(guard_writer *w, const char *condition,
                            const ptx_instruction *instruction);

/* An instruction with no check, but with what keeps regions beside their pointers. */
void guard_write_instruction(guard_writer *w, const ptx_instruction *instruction);

/* Declares the twin's own registers, and sets those that need it. */
void guard_write_registers(guard_writer *w);

/* regions.c. A region lives in three registers that share a stem: $r for the one being checked,
 * and $sN for the shadow of register N. */

/* Fills in what `uses` says of shadows. False if memory ran out. */
bool guard_survey_shadows(guard_writer *w, const ptx_flow *flow);

void guard_declare_regions(guard_writer *w);

/* Into $`to`, in the variable's own space. */
void guard_load_address(guard_writer *w, const char *to, const ptx_variable *variable);
void guard_make_generic(guard_writer *w, const char *reg, ptx_space space);

/* These two set $r. */
void guard_load_region(guard_writer *w, traced value);
void guard_load_variable_region(guard_writer *w, const ptx_variable *variable, bool generic);

/* Marks $r as that of a loaded pointer, which the examiner will look up for itself. */
void guard_set_loaded_owner(guard_writer *w, const char *pointer);

/* After an instruction, brings the shadows of its results up to date. */
void guard_write_shadows(guard_writer *w, const ptx_instruction *instruction);

/* table.c */

/* Sets $p if the pointer in the named register lies in $r. */
void guard_test_holding(guard_writer *w, const char *pointer);

/* Puts in $answer the address of the pointer's guard_recent in the table at $t. */
void guard_place_answer(guard_writer *w, const char *pointer);

/* Leaves the entry for the pointer $at in $r, and the pointers that share it from $low up to $high.
 * The table is at $r_start, and has $n entries. */
void guard_search_table(guard_writer *w);

typedef enum look_up_kind {
    LOOK_UP_POINTER,
    LOOK_UP_LINK, /* its bounds will be tried for the next link too */
    LOOK_UP_SLOT  /* it is one of an array, and was loaded from $t */
} look_up_kind;

/* Puts in $r a region within which the pointer in the named register may be used. It may be too
 * narrow. Its owner is left for guard_set_loaded_owner. */
void guard_look_up(guard_writer *w, const char *pointer, look_up_kind kind);

/* The same with no branch. It is empty unless the pointer is among the recent answers. */
void guard_guess_bounds(guard_writer *w, const char *pointer);

/* tests.c */

/* The variable that an access came from, if the access is to that variable's own space. */
const ptx_variable *guard_native_variable(const guard_writer *w, const guard_access *access);

/* Puts the address of an access, with `offset` for its own, in $at. It is generic, unless the
 * access has a native variable. The second puts its region in $r, in the same form. */
void guard_load_base(guard_writer *w, const guard_access *access, int64_t offset);
void guard_load_bounds(guard_writer *w, const guard_access *access);

bool guard_has_same_bounds(const guard_writer *w, const guard_access *a, const guard_access *b);

/* The tests below stand between these two, and leave their joint result in $ok. With `needs_safe`,
 * it includes that of the test before the loop. */
void guard_open_test(guard_writer *w, bool needs_safe);
void guard_close_test(guard_writer *w);

/* These clear $ok unless $at + `offset` is aligned, and unless $r may be written. */
void guard_test_alignment(guard_writer *w, int64_t offset, uint32_t alignment);
void guard_test_writing(guard_writer *w, const guard_access *access);

/* Clears $ok unless the span is aligned and lies in $r, which this spoils. If it `moves`, that is
 * with $shift added to its register, and again with $reach added to that. */
void guard_test_span(guard_writer *w, const guard_span *span, bool moves);

/* Branches to `label` unless all the spans are in bounds and aligned. */
void guard_write_test(guard_writer *w, const guard_span *spans, uint32_t count, uint32_t label);

/* careful.c */

#define GUARD_MOST_CHECKS 16

/* Accesses whose addresses are all known at one point. */
typedef struct check_list {
    const ptx_instruction *instructions[GUARD_MOST_CHECKS];
    guard_access accesses[GUARD_MOST_CHECKS];
    examiner_row rows[GUARD_MOST_CHECKS]; /* once they have been checked */
    uint32_t count;
} check_list;

/* Checks each, and records the faults. Leaves in $mask what guard_write_masked needs. Unless it
 * `may_end`, a thread comes back even from a fatal fault. */
void guard_check_carefully(guard_writer *w, check_list *list, bool may_end);

/* The list's instruction `index`, which is simple, unless its check has failed. */
void guard_write_masked(guard_writer *w, const check_list *list, uint32_t index);

/* An instruction that no stretch can take, with all its checks. */
void guard_write_alone(guard_writer *w, const ptx_instruction *instruction);

/* examiner.c: its body, which takes $header, $frame, $row and $strays, and sets $mask. */
void guard_examine_in_place(guard_writer *w, bool looks_up);

/* examination.c */

/* A call of the examiner, while its frame is being filled. */
typedef struct examination {
    uint32_t first_row, size;
    bool may_look_up;
} examination;

/* The rows that are added from now on are the call's. */
examination guard_open_examination(const guard_writer *w);
void guard_add_row(guard_writer *w, const examiner_row *row);

/* Gives the site's number. */
uint32_t guard_add_site(guard_writer *w, const ptx_instruction *instruction, guard_site site);

/* Stores $`from`, and gives its place in the frame. */
uint32_t guard_store_word(guard_writer *w, examination *call, const char *from);

/* Makes $r, which is the region of `value`, the row's. */
void guard_pass_region(guard_writer *w, examination *call, traced value, examiner_row *row);

/* Sets $mask. */
void guard_call_examiner(guard_writer *w, const examination *call);

/* From a place in the frame, into $`to`. */
void guard_load_word(guard_writer *w, const char *to, size_t place);

/* stops.c */

/* Whether a thread goes on after a fault that is fatal to its launch. */
bool guard_goes_on(const guard_writer *w);

/* Sets $p if the word at $t holds $u, or a higher bid in the same launch. */
void guard_test_claim(guard_writer *w);

/* Records a fatal fault at $at, in the region of a value. If `ends`, so does the thread. */
void guard_write_failure(guard_writer *w, const ptx_instruction *instruction, guard_action action,
                         traced region, bool ends);

/* Now and then, ends the thread if another has faulted. */
void guard_write_poll(guard_writer *w);

#endif
