/* A host's log of the files that a run has written on it. Ranks and their children append to it,
 * so it tells the job's files from other jobs', and outlives a state directory that is deleted.
 *
 * It is the run's file in the host's register. After the path of the run's folder and a NUL, each
 * entry is one of these letters, a canonical path and a NUL. */
#pragma once

#include "common/base.h"

enum ft_file_event {
    FT_LOGGED_WRITTEN = 'W',   /* opened for writing on the fast path, or renamed to there */
    FT_LOGGED_PROTECTED = 'P', /* given a record */
    FT_LOGGED_DROPPED = 'D',   /* no longer a protected file's path */
};

/* Written files are logged until the log is this long, and the others until it is twice that. */
#define FT_FILE_LOG_LIMIT (16 * FT_MEBIBYTE)

/* Tells a rank's children the log's path and then the fast path's directories, a line each. */
#define FT_FILE_LOG_VARIABLE "FTSHIM_FILE_LOG"
