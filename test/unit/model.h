/* A program that writes a protected file at random, and remembers what each commit held. */
#pragma once

#include "store/journal.h"
#include "store/record.h"
#include "store/view.h"

enum { MODEL_LARGEST = 80000, MODEL_COMMITS = 64 };

struct content {
    size_t length;
    unsigned char bytes[MODEL_LARGEST];
};

struct model {
    unsigned seed;
    int fd;
    char stem[PATH_MAX];
    struct ft_record record;
    struct ft_journal journal;
    struct content now;
    struct content commits[MODEL_COMMITS]; /* by number, modulo MODEL_COMMITS */
    uint64_t acknowledged;                 /* the last commit that succeeded */
};

extern struct model model;

/* Makes FOLDER/case.h5, with its state in the fast folder. */
void model_start(unsigned seed, const char *folder, uint64_t limit);
void model_stop(void);

/* One write or truncation. With a plan that has crashed, the file is no longer changed. */
void model_change(void);
void model_commit(uint32_t flags);

/* Some changes, a commit, and some more changes. */
void model_step(void);

const struct content *model_committed(uint64_t number);
bool content_of_view(struct content *content, struct ft_view *view);
bool content_of_file(struct content *content, const char *path);
void content_to_file(const struct content *content, const char *path);
bool content_equals(const struct content *a, const struct content *b);
