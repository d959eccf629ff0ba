#include "tools/symbolizer/debug.h"

#include <dwarf.h>
#include <fnmatch.h>
#include <string.h>

#include "common/path.h"

enum { LONGEST_NAME = 500, MOST_INLINED = 16 };

/* From libstdc++, which has no C header. */
char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status);

static bool is_mangled(const char *name)
{
    return name && strncmp(name, "_Z", 2) == 0;
}

static const char *readable(const char *name)
{
    const char *bare = ft_format("%.*s", (int)strcspn(name, "@"), name);
    char *demangled = is_mangled(bare) ? __cxa_demangle(bare, NULL, NULL, NULL) : NULL;
    const char *text = ft_format("%.*s", LONGEST_NAME, demangled ? demangled : bare);

    free(demangled);
    return text;
}

/* libdw would settle for the nearest symbol that has no size. */
static const char *symbol_at(Dwfl_Module *module, Dwarf_Addr address)
{
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name = dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);

    return name && offset < symbol.st_size ? name : NULL;
}

/* And for a unit whose code only surrounds the address. Clang writes no index of them at all. */
static Dwarf_Die *unit_at(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);

    if (unit)
        return dwarf_haspc(unit, address - *bias) > 0 ? unit : NULL;
    while ((unit = dwfl_module_nextcu(module, unit, bias)) &&
           dwarf_haspc(unit, address - *bias) <= 0)
        continue;
    return unit;
}

static const char *text_of(Dwarf_Die *entry, int attribute)
{
    return dwarf_formstring(dwarf_attr_integrate(entry, attribute, &(Dwarf_Attribute){0}));
}

static Dwarf_Word number_of(Dwarf_Die *entry, int attribute)
{
    Dwarf_Word number = 0;

    dwarf_formudata(dwarf_attr(entry, attribute, &(Dwarf_Attribute){0}), &number);
    return number;
}

/* Adds the functions under PARENT that hold ADDRESS, outermost first. */
static bool descend(Dwarf_Die *parent, Dwarf_Addr address, Dwarf_Die *path, int *depth)
{
    Dwarf_Die entry;

    for (int end = dwarf_child(parent, &entry); !end; end = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);
        bool holds = dwarf_haspc(&entry, address) > 0;

        if (holds && (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
            *depth < MOST_INLINED)
            path[(*depth)++] = entry;
        if (descend(&entry, address, path, depth) || holds)
            return true;
    }
    return false;
}

static const char *function_name(Dwarf_Die *function, const char *symbol)
{
    const char *linked = text_of(function, DW_AT_linkage_name);
    const char *name;

    if (is_mangled(linked))
        return readable(linked);
    name = is_mangled(symbol) ? NULL : text_of(function, DW_AT_name);
    if (name)
        return readable(name);
    return readable(symbol ? symbol : "?");
}

/* It is in every stack, and unpacking its debugging information takes longer than most rescues. */
static bool is_libc(Dwfl_Module *module)
{
    const char *name =
        ft_path_base(dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL));

    return fnmatch("libc.so.*", name, 0) == 0 || fnmatch("libc-2.*", name, 0) == 0;
}

struct ft_sources ft_debug_names(Dwfl_Module *module, Dwarf_Addr address)
{
    const char *symbol = symbol_at(module, address);
    struct ft_sources names = {0};
    Dwarf_Die path[MOST_INLINED];
    Dwarf_Files *files = NULL;
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = is_libc(module) ? NULL : unit_at(module, address, &bias);
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
    const char *file = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
    int number = 0;
    int depth = 0;

    if (file && dwarf_lineno(line, &number) == 0 && dwarf_getsrcfiles(unit, &files, NULL) == 0)
        descend(unit, address - bias, path, &depth);
    if (!depth && symbol)
        FT_APPEND(names, (struct ft_source){.function = readable(symbol)});
    if (depth == MOST_INLINED)
        file = NULL; /* the line may be of a call that is deeper still */
    while (depth--) {
        FT_APPEND(names, (struct ft_source){
                             .file = ft_text(file),
                             .line = file ? number : 0,
                             .function = function_name(&path[depth], depth ? NULL : symbol)});
        file = dwarf_filesrc(files, number_of(&path[depth], DW_AT_call_file), NULL, NULL);
        number = (int)number_of(&path[depth], DW_AT_call_line);
    }
    return names;
}
