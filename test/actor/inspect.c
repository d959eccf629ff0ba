/* inspect FILE: prints the step that the file holds, if every value in it is that step's. */
#include <stdio.h>

#include "test/actor/database.h"

int main(int argc, char **argv)
{
    struct database database = {0};

    if (argc != 2)
        return 2;
    database_open(&database, argv[1], false);
    database_verify(&database);
    printf("%ld\n", database.step);
    return 0;
}
