#include "test/unit/model.h"
#include "common/sys.h"

#include <check.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/io.h"
#include "test/unit/disk.h"

struct model model;

static size_t below(size_t limit)
{
    return (size_t)rand_r(&model.seed) % limit;
}

static void scribble(struct ft_range range)
{
    unsigned state = (unsigned)below(1 << 30);

    for (size_t at = range.start; at < range.end; at++)
        model.now.bytes[at] = (unsigned char)((state = state * 1103515245 + 12345) >> 16);
}

void model_start(unsigned seed, const char *folder, uint64_t limit)
{
    bool in_place = folder == disk_work;
    struct ft_journal_options options = {.limit = limit, .stamped = in_place, .mapped = !in_place};
    const char *state = disk_path(disk_fast, "state");
    struct ft_error error;
    struct stat status;
    int fd;

    model.seed = seed;
    model.now.length = 20000 + below(20000);
    scribble((struct ft_range){0, model.now.length});
    model.record = (struct ft_record){
        .identity = 77, .mode = 0644, .flags = in_place ? FT_RECORD_IN_PLACE : 0, .host = "here"};
    model.record.name_offset = strlen(folder) + 1;
    snprintf(model.record.path, sizeof model.record.path, "%s/case.h5", folder);
    ft_host_boot(model.record.boot);
    content_to_file(&model.now, model.record.path);
    model.fd = open(model.record.path, O_RDWR);
    fstat(model.fd, &status);
    model.record.inode = status.st_ino;
    ck_assert(ft_io_make_private(state, &error) == 0 &&
              ft_record_stem(model.stem, state, &status, &error) == 0);
    ck_assert(ft_journal_begin(&model.journal, model.stem, model.fd, options, 77, FT_FAULT_NONE,
                               &error) == 0);
    ck_assert((fd = ft_record_create(model.stem, &model.record, &error)) >= 0);
    close(fd);
    model.commits[model.acknowledged = 1] = model.now;
}

void model_stop(void)
{
    ft_journal_close(&model.journal);
    close(model.fd);
}

/* Two calls in a row fail only after a crash. */
static bool is_alive(void)
{
    struct stat status;

    return ft_sys_fstat(model.fd, &status) == 0 || ft_sys_fstat(model.fd, &status) == 0;
}

void model_change(void)
{
    bool truncates = below(8) == 0;
    size_t start = below(ft_min(model.now.length + 9000, MODEL_LARGEST - 1)) + 1;
    size_t end =
        truncates ? start : ft_min(start + below(below(4) ? 300 : 15000) + 1, MODEL_LARGEST);
    struct ft_error error;

    ft_journal_save(&model.journal, (struct ft_range){start, truncates ? UINT64_MAX : end}, &error);
    if (!is_alive())
        return;
    if (start > model.now.length)
        memset(model.now.bytes + model.now.length, 0, start - model.now.length);
    scribble((struct ft_range){start, end});
    model.now.length = truncates ? start : ft_max(model.now.length, end);
    if (truncates)
        ck_assert(ftruncate(model.fd, (off_t)start) == 0);
    else
        ck_assert(pwrite(model.fd, model.now.bytes + start, end - start, (off_t)start) ==
                  (ssize_t)(end - start));
    ft_journal_changed(&model.journal, model.now.length);
}

void model_commit(uint32_t flags)
{
    uint64_t number = model.journal.current->header.commit.number + 1;
    struct ft_error error;

    if (!is_alive())
        return;
    model.commits[number % MODEL_COMMITS] = model.now;
    if (ft_journal_commit(&model.journal, (struct ft_commit){.flags = flags}, &error) == 0)
        model.acknowledged = number;
}

void model_step(void)
{
    for (int i = 0; i < 7; i++) {
        model_change();
        if (i == 3)
            model_commit(0);
    }
}

const struct content *model_committed(uint64_t number)
{
    return &model.commits[number % MODEL_COMMITS];
}

bool content_of_view(struct content *content, struct ft_view *view)
{
    struct ft_error error;

    content->length = view->length;
    for (uint64_t at = 0; at < view->length && view->length <= MODEL_LARGEST; at += 30001)
        if (ft_view_read(view, content->bytes + at,
                         (struct ft_range){at, ft_min(at + 30001, view->length)}, &error) < 0)
            return false;
    return view->length <= MODEL_LARGEST;
}

bool content_of_file(struct content *content, const char *path)
{
    int fd = open(path, O_RDONLY);

    content->length = fd < 0 ? 0 : read(fd, content->bytes, MODEL_LARGEST);
    return fd >= 0 && close(fd) == 0;
}

void content_to_file(const struct content *content, const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

    ck_assert(write(fd, content->bytes, content->length) == (ssize_t)content->length);
    close(fd);
}

bool content_equals(const struct content *a, const struct content *b)
{
    return a->length == b->length && memcmp(a->bytes, b->bytes, a->length) == 0;
}
