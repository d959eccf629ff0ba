#include "test/actor/actor.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int actor_rank;

long number(const char *text)
{
    return strtol(text, NULL, 10);
}

/* A marker is for the test's eyes, and no result. Bare system calls keep it from the preload's. */
void write_marker(const char *path, long value)
{
    char temporary[4096];
    int fd;

    snprintf(temporary, sizeof temporary, "%s.%d", path, actor_rank);
    fd = (int)syscall(SYS_openat, AT_FDCWD, temporary, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    if (dprintf(fd, "%ld\n", value) < 0 || syscall(SYS_close, fd) != 0 ||
        syscall(SYS_renameat2, AT_FDCWD, temporary, AT_FDCWD, path, 0) != 0)
        exit(92);
}

static const struct verb *find_verb(const char *name)
{
    const struct verb *tables[] = {storage_verbs, message_verbs, process_verbs, other_verbs,
                                   grid_verbs};

    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++)
        for (const struct verb *verb = tables[i]; verb && verb->name; verb++)
            if (strcmp(verb->name, name) == 0)
                return verb;
    fprintf(stderr, "no such verb: %s\n", name);
    exit(93);
}

static void *act(void *words)
{
    find_verb(*(char **)words)->act((char **)words + 1);
    return NULL;
}

/* `thread VERB` acts on another thread and waits for it; `background VERB` does not wait. */
static char **obey(char **words, bool chosen)
{
    bool waits = strcmp(*words, "thread") == 0;
    bool threaded = waits || strcmp(*words, "background") == 0;
    pthread_t thread;

    words += threaded;
    if (chosen && !threaded)
        act(words);
    if (chosen && threaded && pthread_create(&thread, NULL, act, words) == 0 && waits)
        pthread_join(thread, NULL);
    return words + 1 + find_verb(*words)->arguments;
}

int main(int argc, char **argv)
{
    char **words = argv + 1;
    bool chosen = true;
    int finalized;
    int level;

    while (*words && !strchr(*words, ':'))
        words = obey(words, true); /* before MPI_Init */
    MPI_Init_thread(&argc, &argv,
                    getenv("ACTOR_MULTIPLE") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &actor_rank);
    while (*words) {
        if ((*words)[strlen(*words) - 1] != ':') {
            words = obey(words, chosen);
            continue;
        }
        chosen = strcmp(*words, "all:") == 0 ||
                 (strcmp(*words, "rest:") == 0 ? actor_rank != 0
                                               : strchr(*words, '0' + actor_rank) != NULL);
        words++;
    }
    MPI_Finalized(&finalized);
    if (!finalized)
        MPI_Finalize();
    return 0;
}
