/* What ftshim knows of one file format, from a file's bytes alone. Each format is one row of these
 * operations, and code outside the formats' folders uses a row without asking which it is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define FORMAT(NAME, name, number) FT_KIND_##NAME = number,
#define LIBRARY(name)
enum ft_kind {
#include "store/formats/formats.def"
};
#undef FORMAT
#undef LIBRARY

/* A file, or one version of it. READ is like pread. */
struct ft_bytes {
    ssize_t (*read)(void *source, void *buffer, size_t length, uint64_t offset);
    void *source;
    uint64_t length;
};

/* Bytes to read in place of the file's own. The length is 0 if there are none. */
struct ft_patch {
    uint64_t offset;
    size_t length;
    uint8_t bytes[1024];
};

#define FT_LONGEST_MARK 96

/* What a file that its writer never closed needs, to be like one that was closed. */
struct ft_corrections {
    uint64_t mark_offset; /* of the bytes in which a writer marks the file as open */
    size_t mark_length;   /* 0 if the format has none */
    bool is_refused;      /* readers refuse the file, with that mark as it is */
    struct ft_patch unmark;
    struct ft_patch repair; /* anything else that a close would have put right */
};

enum ft_flaw {
    FT_FLAW_NONE,
    FT_FLAW_TOO_NEW,
    FT_FLAW_CORRUPT,
    FT_FLAW_TRUNCATED,
    FT_FLAW_LACKS_LAST_VALUES, /* it can be read, and those read as zeros */
};

struct ft_inspection {
    enum ft_flaw flaw;
    const char *reason;
};

/* Any operation may be NULL. Those that return an int give -1 if a read fails. */
struct ft_format {
    enum ft_kind kind;

    /* Returns 1 for a file of this format, and otherwise 0. */
    int (*recognise)(struct ft_bytes file);
    /* Fills in zeroed CORRECTIONS. With NEEDS_REPAIR, the file is at a commit other than a close.
     */
    int (*correct)(struct ft_bytes file, bool needs_repair, struct ft_corrections *corrections);
    /* Checks the header and the length. A format without this has no structure to check. */
    struct ft_inspection (*inspect)(struct ft_bytes file);

    /* The bytes that begin its header, if a write of them is enough to show a library that ftshim
     * has not found. A write of at most FT_LONGEST_MARK that begins so is only a mark. */
    const char *signature;
    size_t signature_length;

    bool has_objects;         /* the verifier walks them, and lists the files that they refer to */
    bool has_libraries_above; /* which may hold data back from a flush */
    bool may_begin_with_hole; /* it has no header until its first flush */
};
