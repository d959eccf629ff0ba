/* Plain bytes, such as a dataset's external storage. There is nothing to recognise or to check. */
#include "store/formats/format.h"

const struct ft_format ft_format_bytes = {.kind = FT_KIND_BYTES};
