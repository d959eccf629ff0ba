/* The ways in which a program makes its data durable, each of which must become a commit. These
 * are called on the program's thread, after its call has succeeded. WRITES_BEFORE is what
 * ft_files_writes was before that call. */
#pragma once
#include "shim/formats/hdf5_calls.h"

/* It has flushed OBJECT's file. Fails, with errno, if ftshim's backlog for it cannot be written. */
int ft_durable_file(struct ft_library *library, ft_hid object, uint64_t writes_before);

/* It has flushed OBJECT alone. */
int ft_durable_object(struct ft_library *library, ft_hid object, uint64_t writes_before);

/* It has closed one of a file's identifiers, which flushes a file that it had opened twice. */
void ft_durable_identifier(struct ft_library *library, uint64_t writes_before);
