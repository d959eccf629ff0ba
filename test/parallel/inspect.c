/* inspect FILE: prints the step of a grid, if every value belongs to it. */
#include <stdio.h>

#include "test/parallel/grid.h"

int main(int argc, char **argv)
{
    struct grid grid = {.comm = MPI_COMM_NULL};

    if (argc != 2)
        return 2;
    grid_open(&grid, argv[1]);
    grid_verify(&grid);
    printf("%ld\n", grid.step);
    return 0;
}
