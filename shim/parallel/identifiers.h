/* From HDF5's identifiers to parallel files, and back. */
#pragma once

#include "shim/parallel/parallel.h"

/* The file's identifier, or -1. The caller has set HDF5's errors aside, and gives it up with
 * H5Idec_ref. */
ft_hid ft_identifiers_of(const struct ft_parallel *parallel);

/* Call before the program changes metadata through OBJECT. Each rank makes such calls in the same
 * order, but at its own time, and the counts show whether they are at the same point. */
void ft_identifiers_note_edit(struct ft_library *library, ft_hid object, bool frees);

/* The same for a dataset that is about to get these SIZES. */
void ft_identifiers_note_resize(struct ft_library *library, ft_hid dataset, const uint64_t *sizes);
