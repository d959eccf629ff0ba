/* A file has one owner at a time. A rescue takes a hold on each of the dead job's files, and writes
 * to one only while nobody else has it open. Private to this folder.
 *
 * A hold is two things. Its lock makes a job under ftshim wait, on any host. Its lease makes every
 * other opening on this host wait too, but the kernel grants one only once the dead job's ranks
 * have gone, and NFS seldom does. Without one, the rescue looks in /proc for who has the file. */
#pragma once

#include "store/record.h"
#include "tools/support/values.h"

struct ft_hold {
    const char *path;
    int fd; /* for writing too, unless the file is read-only */
    bool is_locked, is_leased;
    int64_t unbroken_at; /* when nobody was last seen waiting for the lease */
    int users;           /* several records can have one path, and be looked at together */
    bool was_looked_for;
    bool job_has_it, stranger_has_it;
};

/* Zeroed, it has none. */
struct ft_holds {
    struct ft_map by_path;
    FT_LIST(, struct ft_hold *) all;
    int64_t next_look;
    int64_t waited; /* for files to be closed, by all holds together */
};

/* The hold on the file at PATH, which is taken if there is none. NULL, with errno, if the file
 * cannot be opened. */
struct ft_hold *ft_holds_take(struct ft_holds *holds, const char *path);
/* Lets go of the file at PATH unless it has users, or of all. */
void ft_holds_release(struct ft_holds *holds, const char *path);
void ft_holds_release_all(struct ft_holds *holds);

/* Whether no process has the file open but those of the run with this NAME. Ask before each write.
 */
bool ft_hold_is_sole(struct ft_holds *holds, struct ft_hold *hold, const char *name);
/* Whether a process, perhaps on another host, has HDF5's own lock on the file. */
bool ft_hold_meets_lock(struct ft_hold *hold);
/* Gives the lease up, so that the verifier can open the file. So can anyone then. */
void ft_hold_admit_others(struct ft_hold *hold);
