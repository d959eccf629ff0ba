/* The few things that the ledger asks of MPI, for the objects of programs.h. */
#pragma once

enum { BLOCK_TYPE = 7 }; /* a datatype of FT_BLOCK bytes */

#include "shim/mpi/contexts.h"

enum { FIRST_OBJECT = 10, FIRST_REQUEST = 100, INIT_NAME = 99, NONBLOCKING_NAMES = 30 };

enum ft_object_kind library_kind(int object);
