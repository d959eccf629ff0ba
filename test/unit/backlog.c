/* The backlog, against a file to which every change was made at once. */
#include "shim/files/backlog.h"

#include <stdlib.h>

#include "test/unit/model.h"
#include "test/unit/units.h"

enum { SPAN = 300 };

static void change(struct content *file, uint64_t offset, const char *bytes, size_t length)
{
    if (offset > file->length)
        memset(file->bytes + file->length, 0, offset - file->length);
    if (length)
        memcpy(file->bytes + offset, bytes, length);
    file->length = length ? ft_max(file->length, offset + length) : offset;
}

/* As in a flush, deferred changes only write, or lengthen the file. */
START_TEST(deferred_writes_are_read_back_and_undo_nothing)
{
    static struct content wanted, disk;
    struct ft_backlog backlog = {0};
    unsigned seed = _i;
    char bytes[2 * SPAN];

    for (int step = 0; step < 60; step++) {
        size_t length = rand_r(&seed) % 8 ? 1 + rand_r(&seed) % 40 : 0;
        bool deferred = rand_r(&seed) % 2;
        uint64_t offset = deferred && !length ? wanted.length : (uint64_t)rand_r(&seed) % SPAN;
        size_t count;

        memset(bytes, step + 1, length);
        change(&wanted, offset, bytes, length);
        if (deferred) {
            ck_assert(ft_backlog_add(&backlog, offset, bytes, length));
        } else {
            change(&disk, offset, bytes, length);
            ft_backlog_overtake(&backlog, offset, bytes, length);
        }
        memcpy(bytes, disk.bytes, disk.length);
        count = ft_backlog_correct(&backlog, 0, bytes, sizeof bytes, disk.length);
        ck_assert_uint_eq(count, wanted.length);
        ck_assert_mem_eq(bytes, wanted.bytes, count);
    }
    for (; backlog.first; ft_backlog_remove_first(&backlog))
        change(&disk, backlog.first->offset, backlog.first->bytes, backlog.first->length);
    ck_assert(content_equals(&disk, &wanted));
}

void add_backlog_tests(TCase *tests)
{
    tcase_add_loop_test(tests, deferred_writes_are_read_back_and_undo_nothing, 0, 20);
}
