#include "tools/command/symbols.h"

#include <elfutils/libdwfl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base.h"
#include "common/path.h"

static bool is_runtime(const char *path)
{
    static const char *const prefixes[] = {
        "libc.so", "libm.so",   "ld-linux", "libmpi",      "libuc",      "libopen-", "libpmi",
        "mca_",    "libfabric", "libevent", "libgfortran", "linux-vdso", "?"};

    for (size_t i = 0; i < FT_COUNT(prefixes); i++)
        if (strncmp(ft_path_base(path), prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static Dwfl_Module *open_module(const char *path)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo};
    static struct opened {
        struct opened *next;
        Dwfl_Module *module;
        char path[PATH_MAX];
    } * all;
    struct opened *opened = all;
    Dwfl *session;

    while (opened && strcmp(opened->path, path) != 0)
        opened = opened->next;
    if (opened || !(opened = calloc(1, sizeof *opened)))
        return opened ? opened->module : NULL;
    unsetenv("DEBUGINFOD_URLS"); /* a server could keep the report waiting */
    session = dwfl_begin(&callbacks);
    snprintf(opened->path, sizeof opened->path, "%s", path);
    opened->module = session ? dwfl_report_elf(session, path, path, -1, 0, true) : NULL;
    dwfl_report_end(session, NULL, NULL);
    opened->next = all;
    all = opened;
    return opened->module;
}

/* From libstdc++, which has no C header. */
char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status);

static void name_function(struct ft_symbol *symbol, const char *name)
{
    char *readable;

    snprintf(symbol->function, sizeof symbol->function, "%.*s", (int)strcspn(name, "@"), name);
    readable =
        strncmp(name, "_Z", 2) == 0 ? __cxa_demangle(symbol->function, NULL, NULL, NULL) : NULL;
    if (readable)
        snprintf(symbol->function, sizeof symbol->function, "%s", readable);
    free(readable);
}

struct ft_symbol ft_symbols_resolve(const char *frame, int64_t not_after)
{
    const char *plus = strrchr(frame, '+');
    Dwarf_Addr address = plus ? strtoull(plus + 1, NULL, 16) : 0;
    struct ft_symbol symbol = {0};
    Dwfl_Module *module = NULL;
    const char *name = NULL;
    char path[PATH_MAX];
    struct stat status;
    Dwfl_Line *line;
    int number;

    snprintf(path, sizeof path, "%.*s", (int)(plus ? (size_t)(plus - frame) : strlen(frame)),
             frame);
    snprintf(symbol.module, sizeof symbol.module, "%s", ft_path_base(frame));
    symbol.is_runtime = is_runtime(path);
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        (!not_after || ft_nanoseconds(status.st_mtim) <= not_after))
        module = open_module(path);
    if (module)
        name = dwfl_module_addrname(module, address);
    if (name)
        name_function(&symbol, name);
    line = module ? dwfl_module_getsrc(module, address) : NULL;
    name = line ? dwfl_lineinfo(line, NULL, &number, NULL, NULL, NULL) : NULL;
    if (name)
        snprintf(symbol.line, sizeof symbol.line, "%.280s:%d", ft_path_base(name), number);
    return symbol;
}
