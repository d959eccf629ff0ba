/* The state directories, where records and journals are kept, and how much those may take.
 *
 * All of a host's journals on one disk have a budget: a quarter of what would be free without them.
 * On a tmpfs, that is also bounded by the memory that the job may still use. Everything here but
 * ft_states_start needs the lock of file.h. */
#pragma once

#include <sys/stat.h>

#include "common/place.h"
#include "common/protocol.h"

struct ft_state {
    char *path;
    struct ft_disk *disk; /* NULL until this rank has kept something here */
    uint32_t shortages;   /* of the disk's, those that this rank has answered */
    int64_t measured;     /* when the two below were */
    uint64_t budget;
    uint64_t taken;
};

void ft_states_start(void);

/* PATH is canonical. */
struct ft_place ft_states_place(const char *path);

/* Where in PATH, which is at PLACE, the part begins that a restart in the work directory would look
 * for: below the current directory if that is on the fast path too, and else below the fast path.
 */
size_t ft_states_tree_offset(const char *path, struct ft_place place);

/* Whether the file with this STATUS has a record, and under which STEM. */
bool ft_states_find(char *stem, const struct stat *status);

/* Where the file with this STATUS has its record, or would have. NULL if there is no room. */
struct ft_state *ft_states_home(struct ft_place place, const struct stat *status,
                                struct ft_error *error);

/* Gives the file its STEM in WANTED, or if that is NULL in its home, and returns which. A record
 * that it has elsewhere is deleted. */
struct ft_state *ft_states_admit(char *stem, struct ft_state *wanted, struct ft_place place,
                                 const struct stat *status, struct ft_error *error);

/* Ranks tell each other of a directory by its key. The one that hosts share is in the run's folder.
 * Both give NULL if this rank cannot use it. */
uint64_t ft_state_key(const struct ft_state *state);
struct ft_state *ft_states_with_key(uint64_t key);
struct ft_state *ft_states_spanning(void);

/* Deletes all that is stored under STEM. */
void ft_states_remove(const char *stem);

/* Whether the host's journals could take MORE bytes here. */
bool ft_state_has_room(struct ft_state *state, uint64_t more);
