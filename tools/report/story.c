#include "tools/report/story.h"

#include <fnmatch.h>
#include <string.h>

#include "common/log.h"
#include "common/path.h"
#include "tools/report/describe.h"
#include "tools/report/report.h"

enum { LOGGED_FRAMES = 6, LOGGED_WORDS = 2 };

static bool matches(const char *const *globs, const char *text)
{
    while (*globs && fnmatch(*globs, text, 0) != 0)
        globs++;
    return *globs;
}

static bool is_runtime(const char *frame, const struct ft_source *name)
{
    static const char *const modules[] = {
        "libc.so*",  "libc-*",     "libm.so*",    "libm-*",       "libpthread*",
        "ld-linux*", "libmpi*",    "libuc?.*",    "libopen-*",    "libpmi*",
        "mca_*",     "libfabric*", "libevent*",   "libgfortran*", "libstdc++*",
        "libgcc_s*", "libffi*",    "libpython*",  "python+*",     "python[0-9]*",
        "MPI.*",     "_ctypes.*",  "linux-vdso*", "[?]+*",        NULL};

    return matches(modules, ft_path_base(frame)) || (name && strcmp(name->function, "_start") == 0);
}

static bool is_file_library(const char *frame)
{
    static const char *const modules[] = {"libhdf5*", "libnetcdf*", "libpnetcdf*", NULL};

    return matches(modules, ft_path_base(frame));
}

static bool is_python_library(const struct ft_source *frame)
{
    static const char *const packages[] = {"*/h5py/*", "*/h5netcdf/*", "*/netCDF4/*", "*/mpi4py/*",
                                           NULL};

    return matches(packages, frame->file);
}

/* The next name of FRAME after NAME, or with NULL its first. */
static const struct ft_source *name_of(const struct ft_run *run, const char *frame,
                                       const struct ft_source *name)
{
    for (size_t i = name ? name - run->names.items + 1 : 0; i < run->names.count; i++)
        if (ft_same(run->names.items[i].frame, frame))
            return &run->names.items[i];
    return NULL;
}

static const char *where(const char *frame, const struct ft_source *name)
{
    return name && name->line ? ft_format("%s:%ld", ft_path_base(name->file), name->line)
                              : ft_path_base(frame);
}

struct ft_texts ft_story_frames(const struct ft_run *run, struct ft_texts frames, bool own_only)
{
    struct ft_texts lines = {0};

    FT_EACH (frame, frames) {
        const struct ft_source *name = name_of(run, *frame, NULL);
        long number = frame - frames.items;

        if (own_only && is_runtime(*frame, name))
            continue;
        if (!name)
            FT_APPEND(lines, ft_format("#%-2ld %s", number, ft_path_base(*frame)));
        for (; name; name = name_of(run, *frame, name))
            FT_APPEND(lines, ft_format("#%-2ld %s %s %s", number, name->function,
                                       name->line ? "at" : "in", where(*frame, name)));
    }
    FT_KEEP_LIST(lines);
    return lines;
}

struct ft_texts ft_story_python(struct ft_sources frames)
{
    struct ft_texts lines = {0};

    FT_EACH (frame, frames)
        FT_APPEND(lines, ft_format("%s at %s:%ld", frame->function, frame->file, frame->line));
    FT_KEEP_LIST(lines);
    return lines;
}

static const char *describe_place(const struct ft_stack *stack, const char *function,
                                  const char *place)
{
    if (stack->inside)
        return ft_format("in %s from %s%s", stack->call, place,
                         *function ? ft_format(" (%s)", function) : "");
    return ft_format("in %s%s%s, after %s", function, *function ? " at " : "", place, stack->call);
}

const char *ft_story_place(const struct ft_run *run, const struct ft_stack *stack)
{
    FT_EACH (frame, stack->python)
        return describe_place(stack, frame->function, where("?", frame));
    FT_EACH (frame, stack->frames) {
        const struct ft_source *name = name_of(run, *frame, NULL);

        if (!is_runtime(*frame, name))
            return describe_place(stack, name ? name->function : "", where(*frame, name));
    }
    return ft_format(stack->inside ? "in %s" : "outside MPI, after %s", stack->call);
}

const char *ft_story_line(const struct ft_run *run, const struct ft_stack *stack)
{
    FT_EACH (frame, stack->python)
        if (!is_python_library(frame))
            return where("?", frame);
    FT_EACH (frame, stack->frames)
        if (!is_runtime(*frame, name_of(run, *frame, NULL)) && !is_file_library(*frame))
            return where(*frame, name_of(run, *frame, NULL));
    return "";
}

/* On a terminal, a tab would be shown as an escape. */
static const char *with_spaces_for_tabs(const char *line, size_t length)
{
    char *copy = strndup(line, length);
    const char *kept;

    for (char *tab = copy; tab && (tab = strchr(tab, '\t'));)
        *tab = ' ';
    kept = ft_text(copy);
    free(copy);
    return kept;
}

struct ft_texts ft_story_lines(const char *text)
{
    struct ft_texts lines = {0};

    for (size_t length; *(text += strspn(text, "\r\n")); text += length) {
        length = strcspn(text, "\r\n");
        if (strspn(text, " \t") < length)
            FT_APPEND(lines, with_spaces_for_tabs(text, length));
    }
    FT_KEEP_LIST(lines);
    return lines;
}

/* Runtimes follow their message with a trace or with advice. */
static void log_last_words(const char *output)
{
    static const char *const trailers[] = {"Error termination*",        "Program received signal*",
                                           "*Process received signal*", "*Caught signal*address*",
                                           "*PETSC ERROR: See http*",   "*PETSC ERROR: Try option*",
                                           "Fatal Python error*",       NULL};
    struct ft_texts lines = ft_story_lines(output);
    size_t end = 0;

    while (end < lines.count && !matches(trailers, lines.items[end]))
        end++;
    for (size_t i = end - ft_min(end, LOGGED_WORDS); i < end; i++)
        ft_log_info("  it said: %s", lines.items[i]);
}

static void log_some(struct ft_texts lines)
{
    for (size_t i = 0; i < ft_min(lines.count, LOGGED_FRAMES); i++)
        ft_log_info("  %s", lines.items[i]);
}

void ft_story_log(const struct ft_run *run, const char *headline)
{
    const struct ft_cause *cause = run->cause;
    struct ft_texts own = ft_story_frames(run, cause->backtrace, true);

    if (cause->exception) {
        log_some(ft_story_python(cause->exception->frames));
    } else {
        log_last_words(cause->last_output);
        log_some(own.count || cause->python.count ? own
                                                  : ft_story_frames(run, cause->backtrace, false));
        log_some(ft_story_python(cause->python));
    }
    if (run->stalled_since && cause->kind != FT_CAUSE_DEADLOCK)
        ft_log_info("  no rank had made progress since %s", ft_json_time(run->stalled_since));
    FT_EACH (line, run->waiting)
        ft_log_info("  %s", *line);
    if (*ft_describe_sequel(cause) && !ft_same(ft_describe_sequel(cause), headline))
        ft_log_info("then %s", ft_describe_sequel(cause));
}

static const char *with_others(const char *path, size_t count)
{
    return count > 1 ? ft_format("%s and %zu more", path, count - 1) : path;
}

/* The files that the program had closed since the restart point, or nothing. */
static const char *closed_since_point(const struct ft_run *run)
{
    struct ft_map open = {0};
    const char *last = "";
    size_t count = 0;

    FT_EACH (file, run->being_written)
        ft_map_set(&open, ft_key(file->path), true);
    FT_EACH (file, run->restart_point->newer)
        if (!file->is_folder && !ft_map_get(&open, ft_key(file->path))) {
            last = file->path;
            count++;
        }
    ft_map_clear(&open);
    return with_others(last, count);
}

struct ft_texts ft_story_restart(const struct ft_run *run, const char *folder)
{
    const struct ft_restart_point *point = run->restart_point;
    const char *closed = point ? closed_since_point(run) : "";
    struct ft_texts lines = {0};

    if (run->being_written.count)
        FT_APPEND(lines,
                  ft_format("being written at the failure: %s",
                            with_others(run->being_written.items[run->being_written.count - 1].path,
                                        run->being_written.count)));
    if (*closed)
        FT_APPEND(lines, ft_format("changed since the restart point: %s", closed));
    if (point && point->files.count)
        FT_APPEND(lines, ft_format("restart point: %s, as of %s; the last %s of work would be lost",
                                   with_others(point->files.items[point->files.count - 1].path,
                                               point->files.count),
                                   ft_json_time(point->as_of),
                                   ft_describe_duration(point->worked_until - point->as_of)));
    else if (point || run->being_written.count)
        FT_APPEND(lines, "there is no restart point: the job had completed no file");
    for (size_t i = 0; point && i < ft_min(point->doubts.count, LOGGED_FRAMES); i++)
        FT_APPEND(lines, ft_format("in doubt: %s", point->doubts.items[i]));
    if (point && point->files.count)
        FT_APPEND(lines, ft_format("to restart from it: ftshim restore --for-restart %s",
                                   ft_text_for_shell(folder)));
    FT_KEEP_LIST(lines);
    return lines;
}

void ft_story_log_results(const struct ft_run *run, const char *folder)
{
    ft_describe_log_files(run);
    if (run->files.count && run->in_scratch)
        ft_log_info("warning: " FT_DESCRIBE_SCRATCH);
    FT_EACH (problem, run->problems)
        ft_log_info("%s", *problem);
    if (folder)
        ft_log_info("report: %s/" FT_REPORT, folder);
}
