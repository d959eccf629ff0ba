/* The libraries through which the program writes protected files, such as HDF5. One process can
 * hold several, even of one format, and each has its own identifiers. */
#pragma once

#include "shim/core/threads.h"
#include "shim/lookup/objects.h"
#include "shim/lookup/symtab.h"
#include "store/formats/format.h"

#define FT_MOST_LIBRARIES 8

struct ft_flushing;
struct ft_library;

/* One kind of library, as a row of operations. Only `load` and `flush` must be there. */
struct ft_library_format {
    enum ft_kind kind; /* of the files that it writes */
    const char *mark;  /* a symbol that only such a library defines */
    /* How its functions' names begin, if it can be found inside the program too. */
    const char *linked_prefix;
    /* Whether the code at ADDRESS opens files that can be followed. Without this, all does. It must
     * be safe in a signal handler. */
    bool (*opens_files_at)(const struct ft_object *object, uintptr_t address);
    /* Looks its calls up, and sets `usable`. */
    void (*load)(struct ft_library *library);
    /* Called from inside it, when it first opens a file. It sets the version and `thread_safe`. */
    void (*identify)(struct ft_library *library);
    /* Whether the file that is being opened as NAME is flushed by each of the program's calls. */
    bool (*syncs_itself)(const struct ft_library *library, const char *name);
    /* Calls WORK, during which other threads cannot see what it does, nor the program its errors.
     */
    void (*exclusively)(const struct ft_library *library, void (*work)(const void *),
                        const void *argument);
    /* Flushes and commits the files that FLUSHING wants. */
    void (*flush)(const struct ft_flushing *flushing);
    /* It keeps what a flush could not write, so the shim need not. */
    bool keeps_failed_writes;
};

struct ft_library {
    const struct ft_library_format *format;
    struct ft_object object;
    /* Its code, if it is linked into the program. None of its calls then passes through the shim.
     */
    struct ft_symtab linked;
    int number;       /* below FT_MOST_LIBRARIES; its bit in ft_thread.libraries_used */
    uint32_t version; /* 1000 * major + minor, or 0 */
    bool is_identified;
    bool usable; /* of a known version, with the calls that it needs */
    bool thread_safe;
    bool spreads_files; /* the program has had it spread one file over several */
    struct ft_thread *_Atomic first_user;
    pid_t first_user_id;
    _Atomic bool many_users; /* as far as is seen */
};

/* The one after LIBRARY, or with NULL the first, of those found so far. */
struct ft_library *ft_library_next(const struct ft_library *library);
#define FT_EACH_LIBRARY(library)                                                                   \
    for (struct ft_library *library = NULL; (library = ft_library_next(library));)

/* The library whose code is at ADDRESS, of those found so far; or NULL. The second also asks that
 * this code opens files that can be followed. Both are safe in a signal handler. */
struct ft_library *ft_library_known_at(uintptr_t address);
struct ft_library *ft_library_known_opener(uintptr_t address);

/* Adds OBJECT to those found, unless there are too many. One thread at a time may call it. */
void ft_library_add(const struct ft_library_format *format, const struct ft_object *object);

/* LIBRARY's function of this NAME, or NULL. For its format's `load`. */
void *ft_library_function(const struct ft_library *library, const char *name);

/* Notes that the calling thread uses LIBRARY. */
void ft_library_note_use(struct ft_library *library);

/* Called from inside LIBRARY when it opens a file for writing. Returns true if that has had it
 * identified, which may have made it unusable. */
bool ft_library_prepare(struct ft_library *library);
