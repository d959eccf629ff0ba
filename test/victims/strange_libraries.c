/* With -DMPI or -DHDF5, a library of a kind that ftshim does not know. With neither, their user. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#if defined(MPI)
int MPI_Init(void)
{
    return 0;
}

int MPI_Barrier(int comm)
{
    return comm;
}
#elif defined(HDF5)
int H5get_libversion(unsigned *major, unsigned *minor, unsigned *release)
{
    *major = 9;
    *minor = *release = 0;
    return 0;
}

/* Preloaded into an actor, this makes its shell verb open the file. */
int system(const char *path)
{
    return write(open(path, O_RDWR | O_CREAT, 0644), "\211HDF\r\n\032\n\77", 9) != 9;
}
#else
int MPI_Init(void);
int MPI_Barrier(int comm);

int main(void)
{
    MPI_Init();
    printf("barrier %d\n", MPI_Barrier(17));
    return 0;
}
#endif
