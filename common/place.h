/* Where a file lies, which decides how it is protected and where its journal is kept. */
#pragma once

#include "common/settings.h"

#define FT_STATE_PREFIX ".ftshim-"
#define FT_RUNS ".ftshim" /* in the work directory */

/* In a run's folder: the state of the files that several hosts write. */
#define FT_SPANNING "parallel"

struct ft_places {
    const struct ft_settings *settings; /* borrowed */
    /* The fast path. The default directories follow an explicit one, as spare homes for state. */
    char *directories[FT_MOST_FAST_PATHS + 4];
    int fast_count;
    int count;
};

struct ft_place {
    bool excluded;
    int fast;           /* an index into `directories`, or -1 for a file protected in place */
    size_t name_offset; /* where in its path the file's name in the work directory begins */
};

/* Uses this process's TMPDIR. */
void ft_places_init(struct ft_places *places, const struct ft_settings *settings);
void ft_places_free(struct ft_places *places);

/* PATH is canonical. */
struct ft_place ft_place_of(const struct ft_places *places, const char *path);

/* Whether one of the GLOBS of FTSHIM_EXCLUDE matches PATH. */
bool ft_place_is_excluded(const char *globs, const char *path);

/* The state directory of RUN under DIRECTORY. */
int ft_place_state(char *out, const char *directory, const char *run, struct ft_error *error);
