/* A failure's stacks and last words, as lines for people. Lists that are returned are kept. */
#pragma once

#include "tools/report/run.h"

/* "#0 solve at solver.c:12" and so on. With OWN_ONLY, for the program's own code if it has any. */
struct ft_texts ft_story_frames(const struct ft_run *run, struct ft_texts frames, bool own_only);
struct ft_texts ft_story_python(struct ft_sources frames);

/* Its MPI call, and the innermost place in the program's own code. */
const char *ft_story_place(const struct ft_run *run, const struct ft_stack *stack);

/* Only the line of the program's own code, such as "solver.c:12"; or nothing. */
const char *ft_story_line(const struct ft_run *run, const struct ft_stack *stack);

/* The lines of TEXT that are not blank. */
struct ft_texts ft_story_lines(const char *text);

/* Logs the first few frames of RUN's cause, its last words, and who waits for whom. It adds what
 * came next, unless that is the HEADLINE that was logged first, which may be NULL. */
void ft_story_log(const struct ft_run *run, const char *headline);

/* What was being written, and the restart point of the RUN in FOLDER with the way to restore it. */
struct ft_texts ft_story_restart(const struct ft_run *run, const char *folder);

/* Logs what became of RUN's files, and that the report is in FOLDER unless that is NULL. */
void ft_story_log_results(const struct ft_run *run, const char *folder);
