/* The database, for callers in other languages and other libraries. */
#include <stdlib.h>

#include "test/actor/database.h"

/* Leaves the file open, and unflushed. */
void bridge_work(const char *path, int steps)
{
    struct database database = {.options = {.superblock = 3, .width = 5000}};

    database_create(&database, path);
    while (steps--)
        database_step(&database);
}
