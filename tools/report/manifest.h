/* A host's manifest, RUN/hosts/HOST.json: what `ftshim recover` needs if the host's guardian dies.
 * Its modification time is the guardian's heartbeat, or that of the hub's host is. It is there for
 * as long as the host may have something left to do. */
#pragma once

#include "tools/report/run.h"

struct ft_listed {
    const char *source;
    int64_t rank;
    const char *reason; /* why it is not protected */
};

struct ft_listed_process {
    int64_t pid, birth;
    int64_t rank; /* FT_NONE for the guardian */
    bool dead;
};

/* A host that the hub no longer hears. */
struct ft_unheard {
    const char *host;
    int64_t seen;
};

FT_LIST(ft_unheard_hosts, struct ft_unheard);
FT_LIST(ft_listed_files, struct ft_listed);
FT_LIST(ft_listed_processes, struct ft_listed_process);

struct ft_manifest {
    const char *host, *boot;
    struct ft_texts states, fast_path; /* directories */
    struct ft_texts keeps;             /* the folders that may have kept versions */
    bool spans_hosts;                  /* the job does */
    const char *include;
    bool keep_paths;
    int64_t since;  /* files that are older are not included */
    int64_t began;  /* nor are they companions; 0 in release 1's, which has none */
    int64_t joined; /* when they called MPI_Init; it is `began` in a manifest that does not say */
    const char *exclude;
    int64_t companion_limit;
    bool whole_commits; /* FTSHIM_COMMITS=program */
    struct ft_listed_files protected, unprotected;
    struct ft_listed_files written; /* of format 2, whose hosts had no log of files */
    struct ft_listed_processes processes;
    bool busy, ended;
    bool is_large;              /* the job is, so its hosts post their news */
    const char *heartbeat_host; /* the hub's host, while that beats for this one; or empty */
    bool beats_for_others;
    struct ft_unheard_hosts unheard; /* but not for these */

    /* Worked out as it is loaded: */
    const char *error; /* NULL unless it cannot be read */
    bool local, alive;
    int64_t seen;
};

FT_LIST(ft_manifests, struct ft_manifest);

const char *ft_manifest_path(const char *folder, const char *host);
int ft_manifest_save(const struct ft_manifest *manifest, const char *folder,
                     struct ft_error *error);
/* Those that it beat for keep its last heartbeat. Returns whether it was the last. */
bool ft_manifest_remove(const char *folder, const struct ft_manifest *host);
/* Whether its host was last seen long ago, and nothing is known to be left there. */
bool ft_manifest_has_expired(const struct ft_manifest *host);
void ft_manifest_free(struct ft_manifest *manifest);

struct ft_manifests ft_manifests_load(const char *folder);
struct ft_manifests ft_manifests_load_local(const char *folder); /* only this host's */

/* A heartbeat has another clock's time. Where it is not far from that of a live host, this watches
 * it for FT_WAIT_CHANGE, and loads HOSTS again. Call it before acting on another host's death. */
void ft_manifests_confirm(struct ft_manifests *hosts, const char *folder);

void ft_manifests_free(struct ft_manifests *hosts);
bool ft_manifests_any_alive(struct ft_manifests hosts);

/* RUN's outcome, corrected by its hosts. */
enum ft_outcome ft_manifests_outcome(struct ft_manifests hosts, const struct ft_run *run);
