#include "base/os/library.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

/* The loader has no error codes. It names the file that it missed, which may be a dependency. */
static bool says_absent(const char *reason, const char *file)
{
    return starts_with(reason, file) && strstr(reason, "No such file");
}

cupola_status library_open(const char *file, void **handle)
{
    void *opened = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (opened) {
        *handle = opened;
        return NULL;
    }
    const char *reason = dlerror();
    if (says_absent(reason, file))
        return status_error(CUPOLA_ERROR_NOT_FOUND, "%s was not found", file);
    return status_error(CUPOLA_ERROR_UNAVAILABLE, "%s does not load: %s", file, reason);
}

cupola_status library_bind(void *handle, const library_symbol *symbols, size_t count, void *table)
{
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(handle, symbols[i].name);
        if (!function)
            return status_error(CUPOLA_ERROR_UNAVAILABLE, "%s lacks %s: it is too old, or damaged",
                                library_path(handle), symbols[i].name);
        memcpy((char *)table + symbols[i].offset, &function, sizeof function);
    }
    return NULL;
}

void library_bind_optional(void *handle, const char *name, void *slot)
{
    void *function = dlsym(handle, name);
    if (function)
        memcpy(slot, (void *)&function, sizeof function);
}

const char *library_path(void *handle)
{
    struct link_map *entry;
    return dlinfo(handle, RTLD_DI_LINKMAP, &entry) == 0 ? entry->l_name : "the library";
}
