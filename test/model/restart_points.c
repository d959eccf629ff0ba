/* restart-points [HISTORIES [FIRST-SEED]]: kills made-up programs at random calls, and holds the
 * restart point that their logs give against what they had really completed. It prints TAP. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "test/model/habits.h"
#include "tools/restart/moment.h"
#include "tools/restart/needs.h"
#include "tools/restart/series.h"

enum verdict { NEWEST, OLDER, IN_DOUBT, TORN_OR_MIXED, VERDICTS };
enum { ABSENT = -1, TORN = -2 };

struct failure {
    int64_t ends[MOST_RANKS]; /* each rank's last moment */
    int64_t time;
    uint64_t collectives; /* that the failing rank had begun */
};

static struct program program;
static bool is_forgotten[MOST_EVENTS], is_discarded[MOST_EVENTS + 1];

static bool is_made(const struct call *call, const struct failure *failure)
{
    return call->event.time <= failure->ends[call->event.rank] &&
           call->event.collectives <= failure->collectives;
}

/* The other ranks die with it, or go on until they are stopped or need it. */
static struct failure draw_failure(void)
{
    size_t place = draw(&program, (int64_t)program.count);
    const struct ft_file_event *last = &program.calls[place].event;
    int64_t notice = draw(&program, 2) ? 0 : draw(&program, program.period / 2);
    struct failure failure = {.time = last->time, .collectives = last->collectives};

    /* A third die in the middle of the work that follows. */
    if (!draw(&program, 3)) {
        failure.time += draw(&program, program.period);
        for (size_t i = 0; i < program.count; i++)
            if (program.calls[i].event.time <= failure.time)
                failure.collectives =
                    ft_max(failure.collectives, program.calls[i].event.collectives);
    }
    for (int rank = 0; rank < program.ranks; rank++)
        failure.ends[rank] = failure.time + (rank == last->rank ? 0 : notice);
    return failure;
}

/* The collectives that every rank has passed in computing since the last call. */
static uint64_t collectives_by(const struct failure *failure)
{
    int64_t last = 0;

    for (size_t i = 0; i < program.count; i++)
        if (is_made(&program.calls[i], failure))
            last = (int64_t)ft_max(last, program.calls[i].event.time);
    return failure->collectives +
           (program.synchronises && failure->time - last > program.period * 2 / 3);
}

static struct ft_file_log log_at(const struct failure *failure)
{
    struct ft_file_log log = {.is_found = true};
    uint64_t collectives = collectives_by(failure);

    FT_APPEND(log.hosts, "host");
    for (size_t i = 0; i < program.count; i++)
        if (is_made(&program.calls[i], failure) && !is_forgotten[i])
            FT_APPEND(log.events, (struct ft_logged){program.calls[i].event, program.calls[i].path,
                                                     program.calls[i].from, 0});
    FT_APPEND(log.events, (struct ft_logged){{.kind = FT_LOGGED_PROGRESS,
                                              .time = failure->time,
                                              .collectives = collectives,
                                              .bytes = collectives},
                                             "",
                                             "",
                                             0});
    ft_file_log_put_in_order(&log);
    return log;
}

/* What the guardian does while the job runs: it throws away what it thinks is no longer needed. */
static void tidy_at(int64_t time)
{
    struct failure now = {.time = time};
    struct ft_timeline timeline;
    struct ft_file_log log;

    for (int rank = 0; rank < program.ranks; rank++)
        now.ends[rank] = time;
    for (size_t i = 0; i < program.count; i++)
        if (program.calls[i].event.time <= time)
            now.collectives = ft_max(now.collectives, program.calls[i].event.collectives);
    log = log_at(&now);
    timeline = ft_timeline_of(&log);
    ft_moment_find(&timeline);
    FT_EACH (act, timeline.acts)
        is_discarded[ft_act_id(act)] |= !ft_needs_bytes_of(&timeline, act, 1);
    ft_needs_prune(&log, &timeline);
    FT_EACH (logged, log.events)
        if (!logged->event.kind && logged->event.id)
            is_forgotten[(const struct call *)(logged->path - offsetof(struct call, path)) -
                         program.calls] = true;
    ft_timeline_free(&timeline);
    ft_file_log_free(&log);
}

static int newest_whole_step(const struct failure *failure)
{
    int step = program.steps;

    for (size_t i = 0; i < program.count; i++) {
        const struct call *call = &program.calls[i];
        const struct call *first = &program.calls[call->event.id - 1];
        bool completes =
            call->event.kind == FT_LOGGED_RENAME && program.habit == RENAMES_INTO_PLACE;

        if (completes)
            first = &program.calls[call[-1].event.id - 1];
        if (first->step && first->step <= step && !is_made(call, failure))
            step = first->step - 1;
    }
    return step || program.continues ? step : ABSENT;
}

/* The step that the file at PATH has at the restart point. */
static int step_at(const struct ft_timeline *timeline, const char *path, bool was_there)
{
    FT_EACH (each, timeline->files) {
        const struct ft_job_file *file = *each;
        const struct ft_act *version = ft_file_version(file);
        const struct call *call = version ? &program.calls[ft_act_id(version) - 1] : NULL;

        was_there &= !ft_same(file->first_path, path);
        if (!ft_same(file->path, path))
            continue;
        if (!call || (version->is_open && !version->overwrites && file->first_write == version &&
                      file->first_path))
            return file->first_path ? 0 : TORN;
        return version->is_open || !call->is_last_part ? TORN : call->step;
    }
    return was_there ? 0 : ABSENT;
}

/* A program with several names for a member takes the newest, which must therefore be whole. */
static int step_of_member(const struct ft_timeline *timeline, int rank, int member)
{
    char name[NAME_SIZE], first[NAME_SIZE];
    int newest = ABSENT;

    name_member(first, &program, rank, member, 0);
    for (int step = 0; step <= program.steps; step++) {
        int found;

        name_member(name, &program, rank, member, step);
        found = step_at(timeline, name, program.continues && ft_same(name, first));
        if (found == TORN)
            return TORN;
        newest = found > newest ? found : newest;
    }
    return newest;
}

static bool lacks_bytes(const struct ft_timeline *timeline)
{
    FT_EACH (act, timeline->acts)
        if (act->is_undone && is_discarded[ft_act_id(act)] && ft_act_has(act, FT_EVENT_EXISTED) &&
            (act->replaced ? act->replaced->path != NULL
                           : act->file->path && ft_file_first_undone(act->file) == act))
            return true;
    return false;
}

static enum verdict judge(const struct ft_timeline *timeline, const struct failure *failure)
{
    int step = step_of_member(timeline, 0, 0);
    bool is_sound = step != TORN;

    for (int rank = 0; rank < program.writers; rank++)
        for (int member = 0; member < program.members + (program.has_pointer && !rank); member++)
            is_sound &= step_of_member(timeline, rank, member) == step;
    if (timeline->doubted || lacks_bytes(timeline))
        return IN_DOUBT;
    if (!is_sound)
        return TORN_OR_MIXED;
    return step < newest_whole_step(failure) ? OLDER : NEWEST;
}

static void describe(unsigned seed, const struct ft_timeline *timeline, bool in_full)
{
    printf("# seed %u: habit %d, %d of %d ranks write %d members, purges %d, plots %d, pointer %d, "
           "reopens %d, synchronises %d, gathers %d, continues %d, scratch %d, status %d, one-offs "
           "%d, uneven %d, writing %.3f, skew "
           "%.3f, "
           "at %.1f\n",
           seed, program.habit, program.writers, program.ranks, program.members,
           program.purges_after, program.plots_in_step, program.has_pointer, program.reopens,
           program.synchronises, program.gathers_fields, program.continues, program.has_scratch,
           program.has_status, program.has_one_offs, program.is_uneven,
           (double)program.writing / (double)program.period,
           (double)program.skew / (double)program.period,
           (double)timeline->progress / (double)program.period);
    FT_EACH (act, timeline->acts)
        if (in_full)
            printf("# %7.4f to %7.4f, rank %d, collective %2lu, set %3ld: %c %s%s%s\n",
                   (double)act->begin / (double)program.period,
                   (double)act->end / (double)program.period, act->logged->event.rank,
                   act->collectives,
                   act->generation ? (long)ft_act_id(act->generation->leader->acts[0]) : -1,
                   act->logged->event.kind, act->logged->path, act->is_open ? ", open" : "",
                   act->is_undone ? ", undone" : "");
}

static enum verdict try_history(unsigned seed, bool is_only_one)
{
    struct ft_timeline timeline;
    struct failure failure;
    struct ft_file_log log;
    enum verdict verdict;

    make_up(&program, seed);
    failure = draw_failure();
    memset(is_forgotten, 0, sizeof is_forgotten);
    memset(is_discarded, 0, sizeof is_discarded);
    tidy_at(failure.time - draw(&program, (int64_t)ft_min(failure.time, 2 * program.period)));
    log = log_at(&failure);
    timeline = ft_timeline_of(&log);
    ft_moment_find(&timeline);
    verdict = judge(&timeline, &failure);
    if (verdict == TORN_OR_MIXED || is_only_one)
        describe(seed, &timeline, is_only_one);
    ft_timeline_free(&timeline);
    ft_file_log_free(&log);
    return verdict;
}

/* The newest must be at least PERCENT of them. */
static bool is_useful(const char *programs, const unsigned *counts, unsigned percent)
{
    unsigned all = counts[NEWEST] + counts[OLDER] + counts[IN_DOUBT] + counts[TORN_OR_MIXED];
    bool is_enough = 100UL * counts[NEWEST] >= (unsigned long)percent * all;

    printf("%s - of %s, %u are the newest, %u are older than they could be, and %u are in doubt\n",
           is_enough ? "ok" : "not ok", programs, counts[NEWEST], counts[OLDER], counts[IN_DOUBT]);
    return is_enough;
}

int main(int argc, char **argv)
{
    unsigned histories = argc > 1 ? strtoul(argv[1], NULL, 10) : 100000;
    unsigned first = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    unsigned counts[VERDICTS] = {0}, of_plain[VERDICTS] = {0};
    bool is_well;

    for (unsigned seed = first; seed < first + histories; seed++) {
        enum verdict verdict = try_history(seed, histories == 1);

        counts[verdict]++;
        of_plain[verdict] += !program.has_scratch && !program.has_status && !program.has_one_offs;
    }
    is_well = !counts[TORN_OR_MIXED];
    printf("%s - %u of %u restart points are torn or mixed\n", is_well ? "ok" : "not ok",
           counts[TORN_OR_MIXED], histories);
    is_well &= is_useful("programs that write only checkpoints, plots and a log", of_plain, 75);
    is_well &= is_useful("all programs", counts, 70);
    return !is_well;
}
