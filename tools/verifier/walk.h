/* Reading a file through HDF5. It may crash. */
#pragma once

#include "tools/rescue/verify.h"
#include "tools/verifier/references.h"

struct ft_answer ft_walk(const struct ft_question *question, ft_refer *refer);

/* Whether the file's writer could have used features that this HDF5 lacks. */
bool ft_walk_may_be_newer(const struct ft_question *question);
