/* What a program's ELF headers, and those of its libraries, say of its MPI and HDF5. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "common/error.h"
#include "tools/support/values.h"

/* In the build settings that every HDF5 carries, even when stripped or linked statically. */
#define FT_HDF5_VERSION_TEXT "HDF5 Version: "

struct ft_needed {
    const char *name;
    const char *path; /* NULL if it is missing */
};

struct ft_program {
    char path[PATH_MAX];
    char interpreter[256]; /* the first line of a script; otherwise empty */
    bool is_elf;
    bool is_native; /* for the processor that this program is for */
    bool is_dynamic;
    bool is_privileged;
    bool has_static_mpi;
    bool has_static_hdf5;
    bool uses_sessions;
    bool uses_mpi_io;                      /* itself, and not through HDF5 */
    FT_LIST(, struct ft_needed) libraries; /* every one that it loads */
};

/* Looks NAME up in PATH as a shell would. */
int ft_program_find(char *path, const char *name, struct ft_error *error);

/* Never runs the program. The caller frees `libraries`. */
int ft_program_read(struct ft_program *program, const char *name, struct ft_error *error);

/* Whether the ELF file at PATH defines SYMBOL. */
bool ft_program_defines(const char *path, const char *symbol);

/* The text that follows PREFIX in that file, up to a control character, or NULL. */
const char *ft_program_text_after(const char *path, const char *prefix);
