#include "test/model/habits.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 1 << 20 };

int64_t draw(struct program *program, int64_t limit)
{
    return (int64_t)((double)rand_r(&program->seed) / ((double)RAND_MAX + 1) * (double)limit);
}

static void spend(struct program *program, int rank, int64_t time)
{
    program->clocks[rank] += 1000 + time * 3 / 4 + draw(program, time / 2);
}

static void meet(struct program *program)
{
    int64_t latest = 0;

    for (int rank = 0; rank < program->ranks; rank++)
        latest = (int64_t)ft_max(latest, program->clocks[rank]);
    for (int rank = 0; rank < program->ranks; rank++)
        program->clocks[rank] = latest + draw(program, 1000);
    program->collectives++;
}

static bool are_alike(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "0123456789.");
        b += strspn(b, "0123456789.");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static struct call *add(struct program *program, int rank, int kind, int flags, const char *path)
{
    struct call *call = &program->calls[program->count++];

    spend(program, rank, 20000);
    *call = (struct call){.event = {.mark = FT_EVENT_MARK,
                                    .kind = kind,
                                    .flags = flags,
                                    .rank = rank,
                                    .ordinal = 1,
                                    .id = program->count,
                                    .time = program->clocks[rank],
                                    .collectives = program->collectives,
                                    .bytes = flags & FT_EVENT_EXISTED ? SIZE : 0}};
    snprintf(call->path, NAME_SIZE, "%s", path);
    for (struct call *other = call; *path && other-- > program->calls;)
        if (other->event.rank == rank && other->event.kind == kind &&
            are_alike(other->path, path)) {
            call->event.ordinal = other->event.ordinal + 1;
            break;
        }
    return call;
}

static struct call *write_file(struct program *program, int rank, int flags, const char *path,
                               int64_t time)
{
    struct call *begin = add(program, rank, FT_LOGGED_BEGIN, flags & ~FT_EVENT_REWROTE, path);
    struct call *end;

    if ((flags & FT_EVENT_EXISTED) && (flags & (FT_EVENT_FRESH | FT_EVENT_REWROTE)))
        add(program, rank, FT_LOGGED_OVERWRITE, 0, "")->event.id = begin->event.id;
    spend(program, rank, time);
    end = add(program, rank, FT_LOGGED_END, flags & FT_EVENT_REWROTE, "");
    end->event.id = begin->event.id;
    end->event.bytes = SIZE;
    return begin;
}

static void rename_file(struct program *program, int rank, int flags, const char *from,
                        const char *to)
{
    snprintf(add(program, rank, FT_LOGGED_RENAME, flags, to)->from, 2 * NAME_SIZE, "%s", from);
}

void name_member(char *name, const struct program *program, int rank, int member, int step)
{
    char letter = (char)('u' + member);

    if (member == program->members)
        snprintf(name, NAME_SIZE, "/w/latest");
    else if (program->habit == NUMBERS_FILES)
        snprintf(name, NAME_SIZE, "/w/%c_%d.%d", letter, 100 * step, rank);
    else if (program->habit == NUMBERS_FOLDERS)
        snprintf(name, NAME_SIZE, "/w/processor%d/%g/%c", rank, 0.25 * step, letter);
    else if (program->habit == ALTERNATES)
        snprintf(name, NAME_SIZE, "/w/%c.%d.%d", letter, rank, step % 2);
    else
        snprintf(name, NAME_SIZE, "/w/state/%c.%d", letter, rank);
}

/* Whether the checkpoint of this many steps ago was written. */
static int existed(const struct program *program, int step, int ago)
{
    return step - ago >= !program->continues ? FT_EVENT_EXISTED : 0;
}

static void write_member(struct program *program, int rank, int member, int step)
{
    int64_t time = program->writing / program->members / (1 + program->reopens);
    int old = existed(program, step, program->habit == ALTERNATES ? 2 : 1);
    char name[NAME_SIZE], other[NAME_SIZE + 4];
    const char *written = name;
    int flags = FT_EVENT_FRESH;
    struct call *call;

    name_member(name, program, rank, member, step);
    snprintf(other, sizeof other, "%s.bak", name);
    if (program->habit == TRUNCATES || program->habit == ALTERNATES)
        flags |= old;
    else if (program->habit == OVERWRITES && old)
        flags = old | FT_EVENT_REWROTE;
    else if (program->habit == DELETES_EACH_FIRST && old)
        add(program, rank, FT_LOGGED_DELETE, old, name);
    else if (program->habit == RENAMES_ASIDE && old)
        rename_file(program, rank, existed(program, step, 2) | (step == 1 ? FT_EVENT_MOVES_OLD : 0),
                    name, other);
    else if (program->habit == RENAMES_INTO_PLACE)
        written = other;
    for (int part = 0; part <= program->reopens; part++) {
        call = write_file(program, rank, part ? FT_EVENT_EXISTED : flags, written, time);
        call->step = step;
        call->member = member;
        call->is_last_part = part == program->reopens;
    }
    if (written == other)
        rename_file(program, rank, old, other, name);
}

static void delete_checkpoint(struct program *program, int rank, int step)
{
    char name[NAME_SIZE];

    for (int member = 0; member < program->members; member++) {
        name_member(name, program, rank, member, step);
        add(program, rank, FT_LOGGED_DELETE, FT_EVENT_EXISTED, name);
    }
}

static void point_at(struct program *program, int step)
{
    struct call *call;

    if (program->synchronises)
        meet(program);
    call = write_file(program, 0, FT_EVENT_FRESH | existed(program, step, 1), "/w/latest", 0);
    call->step = step;
    call->member = program->members;
    call->is_last_part = true;
}

static void checkpoint(struct program *program, int step)
{
    bool is_numbered = program->habit == NUMBERS_FILES || program->habit == NUMBERS_FOLDERS;
    char name[NAME_SIZE];

    for (int rank = 0; rank < program->writers; rank++) {
        spend(program, rank, draw(program, program->skew));
        if (program->habit == EMPTIES_FOLDER_FIRST && existed(program, step, 1))
            delete_checkpoint(program, rank, step);
        name_member(name, program, rank, 0, step);
        *strrchr(name, '/') = '\0';
        if (program->habit == NUMBERS_FOLDERS)
            add(program, rank, FT_LOGGED_FOLDER, 0, name);
    }
    for (int member = 0; member < program->members; member++) {
        if (program->gathers_fields)
            meet(program);
        for (int rank = 0; rank < program->writers; rank++)
            write_member(program, rank, member, step);
    }
    if (program->has_pointer)
        point_at(program, step);
    if (is_numbered && program->purges_after && step > program->purges_after)
        for (int rank = 0; rank < program->writers; rank++)
            delete_checkpoint(program, rank, step - program->purges_after);
}

/* Every rank writes a file, reads it and deletes it. */
static void use_scratch(struct program *program)
{
    int64_t reading = program->period / (draw(program, 2) ? 100 : 10);
    char name[NAME_SIZE];

    for (int rank = 0; rank < program->ranks; rank++) {
        snprintf(name, sizeof name, "/w/junk.%d", rank);
        write_file(program, rank, FT_EVENT_FRESH, name, program->period / 100);
        spend(program, rank, reading);
        add(program, rank, FT_LOGGED_DELETE, FT_EVENT_EXISTED, name);
    }
}

static void write_status(struct program *program, bool is_first)
{
    if (program->has_status)
        write_file(program, 0, FT_EVENT_FRESH | (is_first ? 0 : FT_EVENT_EXISTED), "/w/status", 0);
}

static void compute(struct program *program, int step)
{
    int64_t length = program->period * (program->is_uneven ? 1 + draw(program, 2) : 1);
    int parts = 2 * (1 + program->plots_in_step);
    char name[NAME_SIZE];

    for (int part = 1; part <= parts; part++) {
        int64_t time = length / parts;

        /* Ranks that never meet do equal work here, or they would have no common moment. */
        time += draw(program, time / 2) - time / 4;
        for (int rank = 0; rank < program->ranks; rank++)
            program->clocks[rank] += time + draw(program, time / 50);
        if (program->synchronises)
            meet(program);
        snprintf(name, sizeof name, "/w/note-%c%c", 'a' + step, 'a' + part);
        if (program->has_one_offs && !draw(program, 2 * parts))
            write_file(program, 0, FT_EVENT_FRESH, name, program->writing / 20);
        snprintf(name, sizeof name, "/w/plot%d", step * parts + part);
        if (program->plots_in_step && part % 2 == 0)
            write_file(program, 0, FT_EVENT_FRESH, name, program->writing / 20);
    }
}

void make_up(struct program *program, unsigned seed)
{
    static const int per_mille_writing[] = {1, 10, 30, 100, 300};

    program->seed = seed * 2654435761U;
    program->count = program->collectives = 0;
    memset(program->clocks, 0, sizeof program->clocks);
    program->habit = draw(program, HABITS);
    program->ranks = 1 + (int)draw(program, MOST_RANKS);
    program->writers = draw(program, 3) ? program->ranks : 1;
    program->members = 1 + (int)draw(program, MOST_MEMBERS);
    program->steps = 1 + (int)draw(program, draw(program, 4) ? 6 : 24);
    program->purges_after = (int)draw(program, 3);
    program->plots_in_step = draw(program, 3) ? 0 : 1 + (int)draw(program, 4);
    program->has_pointer = !draw(program, 4);
    program->has_log = draw(program, 2);
    program->reopens = !draw(program, 5);
    program->synchronises = draw(program, 5) || (program->has_pointer && program->writers > 1);
    program->gathers_fields = program->synchronises && draw(program, 2);
    program->continues = !draw(program, 4);
    program->period = FT_SECOND / 4 << draw(program, 14);
    program->writing = program->period / 1000 * per_mille_writing[draw(program, 5)];
    program->skew = program->period / 1000 * per_mille_writing[draw(program, 4)];
    program->has_scratch = !draw(program, 4);
    program->has_status = !draw(program, 5);
    program->has_one_offs = !draw(program, 5);
    program->is_uneven = !draw(program, 5);

    if (program->has_log)
        add(program, 0, FT_LOGGED_BEGIN, FT_EVENT_FRESH, "/w/log");
    for (int step = 1; step <= program->steps; step++) {
        compute(program, step);
        if (program->has_scratch && !draw(program, 3))
            use_scratch(program);
        write_status(program, step == 1);
        checkpoint(program, step);
        write_status(program, false);
        if (program->has_scratch && !draw(program, 3))
            use_scratch(program);
    }
}
