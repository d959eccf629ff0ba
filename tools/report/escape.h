/* JSON holds only UTF-8, and a path can have any bytes. One that is not UTF-8 is written as \xNN,
 * and so is a backslash that would otherwise be read as the start of that. The texts are kept. */
#pragma once

/* PATH may be NULL. */
const char *ft_escape_path(const char *path);
const char *ft_unescape_path(const char *text);
