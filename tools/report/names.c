#include "tools/report/names.h"

#include <stdio.h>
#include <string.h>

#include "common/io.h"
#include "common/kernel.h"
#include "tools/support/process.h"

enum { MOST_FRAMES = 4000 };

static void want(struct ft_sources *wanted, struct ft_map *known, struct ft_texts frames)
{
    FT_EACH (frame, frames)
        if (!ft_map_get(known, (uintptr_t)*frame) && wanted->count < MOST_FRAMES) {
            ft_map_set(known, (uintptr_t)*frame, true);
            FT_APPEND(*wanted, (struct ft_source){.frame = *frame});
        }
}

static void take_answers(struct ft_sources *names, int fd)
{
    FILE *stream = lseek(fd, 0, SEEK_SET) < 0 ? NULL : fdopen(dup(fd), "r");
    struct ft_source name;
    char *line = NULL;
    size_t size;

    for (ssize_t length; stream && (length = getline(&line, &size, stream)) > 0;)
        if (ft_json_parse(&ft_source_schema, &name, line, length))
            FT_APPEND(*names, name);
    if (stream)
        fclose(stream);
    free(line);
}

static void ask(struct ft_run *run, const struct ft_run *question, const char *spare,
                int64_t patience)
{
    char *text = ft_json_print(&ft_run_schema, question, true);
    char program[PATH_MAX];
    char *arguments[] = {program, (char *)spare, NULL};
    struct ft_spawn spawn = {.arguments = arguments,
                             .input = ft_kernel_memory_file("frames"),
                             .output = ft_kernel_memory_file("names"),
                             .quiet = true};
    struct ft_error ignored;
    pid_t child;

    if (ft_process_installed(program, FT_SYMBOLIZER, &ignored) == 0 &&
        ft_io_write(spawn.input, text, strlen(text), 0) == 0 &&
        (child = ft_process_spawn(&spawn, &ignored)) > 0) {
        ft_process_await(child, patience, NULL);
        take_answers(&run->names, spawn.output);
    }
    ft_io_close(&spawn.input);
    ft_io_close(&spawn.output);
    free(text);
}

void ft_names_find(struct ft_run *run, const char *spare, int64_t patience)
{
    struct ft_run question = {.started = run->started, .modules = run->modules};
    struct ft_map known = {0};

    FT_EACH (name, run->names)
        ft_map_set(&known, (uintptr_t)name->frame, true);
    if (run->cause)
        want(&question.names, &known, run->cause->backtrace);
    FT_EACH (stack, run->stacks)
        want(&question.names, &known, stack->frames);
    if (question.names.count)
        ask(run, &question, spare, patience);
    FT_CLEAR(question.names);
    ft_map_clear(&known);
}
