/* Stands in for common/sys.c. The calls are real, in a scratch folder, but any one of them can fail
 * or be the last, and the power can be cut to the `work` folder. */
#pragma once

#include "common/base.h"

enum mishap {
    MISHAP_NONE,
    MISHAP_ERROR, /* that one call fails */
    MISHAP_CRASH, /* it and all later ones do nothing, except that a write may do its first part */
};

enum { KEEP_NAMES = 1, KEEP_SOME_DATA = 2, POWER_CUTS = 4 };

/* What NFS, Lustre and BeeGFS are documented to do. They hold until the next disk_reset. */
enum {
    LINK_REFUSED = 1,
    LINK_MADE_SYMBOLIC = 2,  /* BeeGFS's sysCreateHardlinksAsSymlinks */
    LINK_ANSWERED_TWICE = 4, /* NFS makes it, and then says that it exists */
    NO_LOCKS = 8,            /* Lustre's noflock */
    LOCKS_NEED_ACCESS = 16,  /* NFS: exclusive for a writer, and shared for a reader */
    QUOTA_AT_CLOSE = 32,     /* in the work folder, writes seem to succeed */
    QUOTA_AT_ONCE = 64,
    SLOW_RENAMES = 128, /* so that a rival publisher has time to get between two calls */
};

extern unsigned disk_quirks;
extern const char *disk_fast, *disk_work;

/* Empties both folders, and forgets everything. */
void disk_reset(void);
void disk_remove(void);

/* Counts calls from now, and has number CALL, from 1, go wrong. */
void disk_plan(enum mishap mishap, long call);

/* Ends the plan. Returns whether its call was reached. */
bool disk_recover(void);

/* Treats all that is in the work folder as being on disk. */
void disk_settle(void);

/* Loses what was not synced in the work folder, except as KEPT says. */
void disk_cut_power(int kept, unsigned seed);

/* Has fsync number CALL after each disk_plan do nothing; 0 for none. */
void disk_omit_fsync(long call);
long disk_fsyncs(void);
uint64_t disk_bytes_written(void);
long disk_calls(void);

/* A path in a buffer that later calls reuse in turn. */
const char *disk_path(const char *folder, const char *name);
