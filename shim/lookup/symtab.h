/* The functions of the program itself, from the symbol table in its file. dlsym does not read that.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "shim/lookup/objects.h"

struct ft_function {
    uintptr_t start, end;
    const char *name; /* only until ft_symtab_close */
};

/* Those whose names have one prefix, by address. */
struct ft_symtab {
    struct ft_function *functions;
    size_t count;
    void *image;
    size_t size;
};

/* It has no function if the program is stripped. */
struct ft_symtab ft_symtab_open(const struct ft_object *program, const char *prefix);
void *ft_symtab_function(const struct ft_symtab *symtab, const char *name);

/* Lets go of the file and the names, and keeps the addresses. */
void ft_symtab_close(struct ft_symtab *symtab);

/* Safe in a signal handler. */
bool ft_symtab_holds(const struct ft_symtab *symtab, uintptr_t address);
