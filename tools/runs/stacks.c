#include "tools/runs/stacks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/sys.h"
#include "tools/cli/terminal.h"
#include "tools/report/describe.h"
#include "tools/report/names.h"
#include "tools/report/report.h"
#include "tools/report/story.h"

enum { OTHERS_FRAMES = 8 };

/* Ranks that are described alike. Each has its description as its call. */
struct groups {
    struct ft_stacks all;
    struct ft_map places;
};

static void print_lines(const char *title, const char *indent, struct ft_texts lines)
{
    if (title && lines.count)
        printf("\n%s:\n", title);
    FT_EACH (line, lines)
        ft_say("%s%s", indent, *line);
}

static void add_rank(struct groups *groups, int64_t rank, const char *place,
                     struct ft_sources python)
{
    uint64_t key = (uintptr_t)ft_format("%s %p", place, (void *)python.items);
    size_t at = ft_map_get(&groups->places, key);

    if (!at || at > groups->all.count) {
        FT_APPEND(groups->all, (struct ft_stack){.call = place, .python = python});
        ft_map_set(&groups->places, key, at = groups->all.count);
    }
    FT_APPEND(groups->all.items[at - 1].ranks, rank);
}

/* It frees them. */
static void print_groups(const char *title, struct groups *groups)
{
    if (groups->all.count)
        printf("\n%s:\n", title);
    FT_EACH (group, groups->all) {
        ft_say("  %s %s", ft_describe_ranks(group->ranks), group->call);
        group->python.count = ft_min(group->python.count, OTHERS_FRAMES);
        print_lines(NULL, "      ", ft_story_python(group->python));
        FT_CLEAR(group->ranks);
    }
    FT_CLEAR(groups->all);
    ft_map_clear(&groups->places);
}

/* Returns the rank whose stack it has shown, or FT_NONE. */
static int64_t print_cause(const struct ft_run *run)
{
    const struct ft_cause *cause = run->cause;
    const struct ft_exception *exception = cause->exception;

    if (exception) {
        print_lines(ft_format("The exception of rank %ld", exception->rank), "  ",
                    ft_story_lines(ft_format("%s: %s", exception->type, exception->message)));
        print_lines(NULL, "    ", ft_story_python(exception->frames));
    }
    print_lines(ft_format("The last output of rank %ld", cause->rank), "  | ",
                ft_story_lines(cause->last_output));
    if (exception && exception->rank == cause->rank && cause->kind != FT_CAUSE_SIGNAL)
        return cause->rank;
    print_lines(ft_format("The stack of rank %ld", cause->rank), "  ",
                ft_story_frames(run, cause->backtrace, false));
    print_lines("Its Python frames", "  ", ft_story_python(cause->python));
    return cause->backtrace.count ? cause->rank : FT_NONE;
}

void ft_stacks_print(struct ft_run *run)
{
    struct groups groups = {0};
    int64_t shown;

    ft_names_find(run, NULL, FT_WAIT_ALL_NAMES);
    shown = run->cause ? print_cause(run) : FT_NONE;
    if (run->stalled_since)
        ft_say("\nNo rank had made progress since %s.", ft_json_time(run->stalled_since));
    print_lines(run->cause && (run->cause->waits.count || run->cause->kind == FT_CAUSE_HANG)
                    ? "Who waited for whom"
                    : "Who waited for whom, at the last warning",
                "  ", run->waiting);
    FT_EACH (stack, run->stacks) {
        const char *place = ft_story_place(run, stack);

        FT_EACH (rank, stack->ranks)
            if (*rank != shown)
                add_rank(&groups, *rank, place, stack->python);
    }
    print_groups(shown == FT_NONE ? "The ranks" : "The other ranks", &groups);
}

/* On its own host, the guardian need not be left to find the question. */
static void knock(const struct ft_run *run)
{
    struct sockaddr_un name;
    socklen_t length = ft_guardian_address(&name, run->run, run->host);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    (void)!connect(fd, (struct sockaddr *)&name, length);
    ft_io_close(&fd);
}

/* Opening the folder makes an NFS client forget that the answer was not there. */
static int ask(const struct ft_run *run, const char *folder, struct ft_run *answer,
               struct ft_error *error)
{
    const char *path = ft_format("%s/" FT_ANSWER, folder);
    const char *question = ft_format("%s/" FT_QUESTION, folder);
    int result = -1;

    unlink(path);
    if (ft_io_save(question, "", error) < 0)
        return -1;
    knock(run);
    for (int64_t end = ft_now() + FT_WAIT_ANSWER; result < 0 && ft_now() < end;
         ft_sleep(20 * FT_MILLISECOND)) {
        int fd = ft_sys_open(folder, O_RDONLY | O_DIRECTORY, 0);

        ft_io_close(&fd);
        result = ft_json_load(&ft_run_schema, answer, path, error);
    }
    unlink(question);
    unlink(path);
    return result < 0 ? ft_error_set(error, 0, "its guardian on %s did not answer", run->host) : 0;
}

/* The age of an earlier rank in the same place, if PLACE's cannot be told from it. */
static int64_t common_age(struct ft_all_whereabouts *distinct, const struct ft_whereabouts *place)
{
    FT_EACH (other, *distinct)
        if (other->inside == place->inside && strcmp(other->call, place->call) == 0 &&
            llabs(other->lasted - place->lasted) <= FT_AGE_BLUR)
            return other->lasted;
    FT_APPEND(*distinct, *place);
    return place->lasted;
}

void ft_stacks_print_live(const struct ft_run *run, const char *folder)
{
    struct groups groups = {0};
    struct ft_error error;
    struct ft_run answer = {0};
    struct ft_all_whereabouts distinct = {0};

    if (ft_report_check_owner(folder, &error) < 0 || ask(run, folder, &answer, &error) < 0) {
        ft_say("\nWhere its ranks are is not known: %s.", error.text);
        return;
    }
    FT_EACH (place, answer.whereabouts)
        add_rank(&groups, place->rank,
                 ft_format(place->inside ? "in %s for %s" : "outside MPI, after %s, for %s",
                           place->call, ft_describe_duration(common_age(&distinct, place))),
                 (struct ft_sources){0});
    FT_CLEAR(distinct);
    print_groups("The ranks", &groups);
    if ((int64_t)answer.whereabouts.count < run->ranks)
        printf("  %ld more did not answer\n", run->ranks - (int64_t)answer.whereabouts.count);
    print_lines("Who waits for whom", "  ", answer.waiting);
    ft_run_free(&answer);
}
