/* Telling the log of a file that is a database with a journal of its own. */
#pragma once

/* Logs that, if FD's file begins with SQLite's signature. */
void ft_databases_examine(int fd);

/* A database is read and written in multiples of this. */
#define FT_SMALLEST_PAGE 512
