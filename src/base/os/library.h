/* Opening a shared library at first use, through one list of its symbols:
 *
 *     #define FOO_SYMBOLS(X) X(int, fooAdd, (int a, int b))
 *     typedef struct foo_api { FOO_SYMBOLS(LIBRARY_MEMBER) } foo_api;
 *     #define LIBRARY_TABLE foo_api
 *     static const library_symbol symbols[] = {FOO_SYMBOLS(LIBRARY_SYMBOL)};
 */
#ifndef BASE_OS_LIBRARY_H
#define BASE_OS_LIBRARY_H

#include "base/status.h"

typedef struct library_symbol {
    const char *name;
    size_t offset; /* of its function pointer in the table */
} library_symbol;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declaration */
#define LIBRARY_MEMBER(result, name, parameters) result(*name) parameters;
#define LIBRARY_SYMBOL(result, name, parameters) {#name, offsetof(LIBRARY_TABLE, name)},

/* `file` is a path, or a name for the system's loader. The error is CUPOLA_ERROR_NOT_FOUND if
 * there is no such file, and CUPOLA_ERROR_UNAVAILABLE if there is one that does not load.
 * Libraries are never closed. */
MUST_USE cupola_status library_open(const char *file, void **handle);

/* Fills `table`. A missing symbol is an error. */
MUST_USE cupola_status library_bind(void *handle, const library_symbol *symbols, size_t count,
                                    void *table);

/* Sets the function pointer at `slot` if the library has that symbol, and else leaves it. */
void library_bind_optional(void *handle, const char *name, void *slot);

/* The file that an open library came from. */
const char *library_path(void *handle);

#endif
