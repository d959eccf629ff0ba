/* Every deadline, with its reason. T is FTSHIM_TIMEOUT. Those that depend on it nest, so that the
 * inner party gives up first and the outer one still gets a result:
 *
 *     a sentinel's threads T/3 < its agent, or a verifier T/2 < the hub 3T/4 < the failing rank T
 */
#pragma once

#include "common/base.h"

/* clang-format off */
#define FT_AT_MOST(a, b)  ((int64_t)ft_min(a, b))
#define FT_AT_LEAST(a, b) ((int64_t)ft_max(a, b))

/* Without any progress: */
#define FT_WAIT_THREADS(T)   ((T) / 3)     /* for threads to leave HDF5 */
#define FT_WAIT_SENTINELS(T) ((T) / 2)     /* for a host's last flushes */
#define FT_WAIT_VERIFIER(T)  ((T) / 2)     /* for HDF5 to read on */
#define FT_WAIT_HOSTS(T)     ((T) / 4 * 3) /* for the hosts' results */
#define FT_WAIT_RESCUE(T)    (T)           /* for the rescue as a whole: what the setting promises */

/* A rank: */
#define FT_WAIT_START(T)        FT_AT_LEAST(T, 5 * FT_SECOND) /* start-up is slow even where T is short */
#define FT_WAIT_OTHERS_START(T) (3 * FT_WAIT_START(T))        /* they may spend theirs on a guardian */
#define FT_WAIT_RECORD(T)       FT_AT_MOST(T, 5 * FT_SECOND)  /* a report is not worth more of a good job */
#define FT_WAIT_FIRST_FAILURE(T) FT_AT_MOST(FT_SECOND, (T) / 2) /* which should set the exit status */
#define FT_WAIT_SEALED_ALONE(T) (2 * (T) + 2 * FT_SECOND) /* the failing rank's own wait, and its exit */
#define FT_WAIT_MPI_CALL        (200 * FT_MILLISECOND) /* one usually lies between two whole steps */
#define FT_WAIT_MPI_CALL_BRIEF  (50 * FT_MILLISECOND)  /* Open MPI's SIGKILL is 250 ms behind SIGTERM */
#define FT_WAIT_PARKED          (50 * FT_MILLISECOND)  /* the thread may have the signal blocked */
#define FT_WAIT_VERDICT_PARKED  (FT_SECOND / 4)        /* the sentinel may need a lock of the thread's */
#define FT_WAIT_TIDY_HOLD       (200 * FT_MILLISECOND) /* HDF5's lock may be held by one who needs it */
#define FT_WAIT_FORK            FT_SECOND              /* a fork from a callback holds HDF5's lock */
#define FT_WAIT_MOVE            FT_SECOND              /* a handler may have interrupted a lock's holder */
#define FT_WAIT_ROOM            (5 * FT_SECOND)        /* a rank that has died gives no journal up */
#define FT_WAIT_TRACE           (FT_SECOND / 10)       /* a letter is worth sending without its stack */
#define FT_WAIT_PARTING         FT_SECOND              /* a meeting may have failed over a death that is not yet known */
#define FT_WAIT_MEETING(T)      (2 * FT_WAIT_START(T)) /* a rank may flush a parallel file without the others */
#define FT_WAIT_COLLECTIVE(T)   FT_AT_MOST(FT_SECOND, (T) / 3) /* one of HDF5's may need the rank that failed */
#define FT_WAIT_OTHER_EXITS     (FT_SECOND / 4)        /* if all exit, HDF5 can still close a parallel file */
#define FT_WAIT_FLUSH_ALONE(T)  ((T) / 8)              /* a copy of the process may have been left a held lock */
#define FT_WAIT_FLUSH_ROOM(T)   (T)                    /* HDF5 does not survive a failed flush */
#define FT_WAIT_STREAM           (20 * FT_MILLISECOND)  /* one that takes longer is probably locked */
#define FT_WAIT_PYTHON                FT_SECOND                           /* another thread may keep the interpreter's lock */
#define FT_WAIT_OTHERS_LEAVING  FT_SECOND              /* HDF5 would wait for them next, unless they wait in it */
#define FT_WAIT_INTERPRETER     (FT_SECOND / 10)       /* a stopped thread that has Python's lock keeps it */
#define FT_WAIT_EARLIER_RESCUE  (600 * FT_SECOND)      /* of a file that is being opened; that then gives way */
#define FT_WAIT_SEMAPHORE       FT_SECOND              /* Open MPI holds one only to change a number */
#define FT_WAIT_KILL            (2 * FT_SECOND)        /* the launcher's, which sets the job's status */

/* A guardian: */
#define FT_TICK(T)              FT_AT_MOST(100 * FT_MILLISECOND, (T) / 8) /* well within every wait above */
#define FT_CALM_TICK(T)               FT_AT_MOST(FT_SECOND, (T) / 8)      /* while nothing is under way; a stopwatch needs it */
#define FT_CALM_BEAT(T)               FT_AT_MOST(FT_HEARTBEAT, (T) / 6)   /* a sign of life, well within the next */
#define FT_WAIT_SILENCE(T)      FT_AT_LEAST(T, 3 * FT_SECOND)    /* a few beats can be late on a busy host */
#define FT_WAIT_HUB(T)          FT_AT_MOST(2 * FT_SECOND, (T) / 4) /* leaves time to rescue without it */
#define FT_WAIT_STACKS(T)       FT_AT_MOST(FT_SECOND / 2, (T) / 8) /* the files are saved by then */
#define FT_WAIT_NAMES(T)              FT_AT_MOST(2 * FT_SECOND, (T) / 8)  /* `ftshim report` finds the rest */
#define FT_WAIT_BATCH(T)              FT_AT_MOST(FT_SECOND / 2, (T) / 16) /* its controller may be busy */
#define FT_WAIT_SURVEY          (FT_SECOND / 4)   /* for a host's sentinels */
#define FT_WAIT_ALL_SURVEYS(hosts) (3 * FT_WAIT_SURVEY + (int64_t)(hosts) * FT_MILLISECOND) /* the hub reads them in turn */
#define FT_WAIT_NEXT_INQUIRY    (4 * FT_SECOND)   /* the longest rest after one, so that a deadlock ends within 15 s */
#define FT_WAIT_DRAIN(T)         FT_AT_MOST(FT_SECOND, (T) / 8) /* a pipe may never be read */
#define FT_WAIT_BUSY_WRITER(T)  (4 * (T))         /* a program may write for ever without leaving HDF5 */
#define FT_WAIT_TEARDOWN(T)     (T)               /* ranks that outlive it belong to a job that goes on */
#define FT_WAIT_UNFINALIZED(T)  ((T) / 2)         /* leaves the held rank time for a rescue */
#define FT_WAIT_COMMAND(T)      (T)               /* FTSHIM_EXEC's, which the manual promises */
#define FT_WAIT_SAVE            (2 * FT_SECOND)   /* a healthy job may make no MPI call for long */
#define FT_WAIT_OTHER_KILLS     (FT_SECOND / 10)  /* within it, they are one event and no rank's doing */
#define FT_WAIT_LONE_EXIT       (2 * FT_SECOND)   /* Hydra ignores a rank that exits alone on its host */
#define FT_WAIT_LASTING         FT_SECOND         /* a shorter call is not worth looking into */
#define FT_WAIT_QUIET           (4 * FT_SECOND)   /* a library that runs has buffered what it is going to by then */
#define FT_WAIT_BLOCK_MOVED     (4 * FT_MILLISECOND) /* 1 MB a second: a rank's share of a slow link, on a full host */
#define FT_WAIT_NEXT_POLL       (10 * FT_SECOND)  /* a loop may sleep between its polls */
#define FT_WAIT_STALL           (5 * FT_SECOND)   /* a shorter pause says nothing about why a job was ended */
#define FT_WAIT_SUSPICION       (60 * FT_SECOND)  /* longer than any healthy MPI_Finalize */
#define FT_WAIT_JOIN            (5 * FT_SECOND)   /* strangers must not hold connections */
#define FT_WAIT_HELLO           (60 * FT_SECOND)  /* the same, on a host that is starting many ranks */
#define FT_HEARTBEAT            (4 * FT_SECOND)   /* a light load on the work directory */
#define FT_WAIT_WRITERS(T)      FT_AT_MOST((T) / 2, FT_WAIT_HEARTBEAT + FT_SECOND) /* other hosts' sentinels, or their silence */
#define FT_WAIT_HEARTBEAT       (15 * FT_SECOND)  /* three of them, and a file server's delay */

#define FT_WAIT_CHANGE                (FT_HEARTBEAT + FT_SECOND)          /* for a heartbeat whose time proves nothing */
#define FT_CLOCK_SKEW                 (600 * FT_SECOND)                   /* twice what Slurm and Kerberos bear */

/* The command, and the locks in a run's folder: */
#define FT_WAIT_STALE_REPORT    (10 * FT_SECOND)  /* far longer than writing a report takes */
#define FT_WAIT_LOCK            (15 * FT_SECOND)  /* long enough to see a lock go stale */
#define FT_WAIT_OFFLINE         (600 * FT_SECOND) /* stands for T where no job is waiting */
#define FT_WAIT_STALE_RECOVERY  (3600 * FT_SECOND) /* another host's may be copying terabytes */
#define FT_WAIT_DEATH           (2 * FT_SECOND)   /* a script goes on while the last threads exit */
#define FT_WAIT_PASSER_BY       (FT_SECOND / 10)  /* for a process that has opened a file only to look */
#define FT_WAIT_ALL_CLOSES      (10 * FT_SECOND)  /* for that and for deaths, over all of a rescue's files */
#define FT_WAIT_NAME_LOCK       (10 * FT_SECOND)  /* it is held for one rename */
#define FT_WAIT_UNSEEN_HOST     (30 * 86400 * FT_SECOND) /* no fast path keeps a dead job's files longer */
#define FT_WAIT_TASK_END        (FT_SECOND / 2)   /* in a launcher, the job ends only with this task */
#define FT_AGE_BLUR                   (2 * FT_SECOND)                     /* of a call's age, which a calm guardian samples */
#define FT_WAIT_ANSWER                (3 * FT_HEARTBEAT)                  /* a live run looks for a question at each */
#define FT_WAIT_ALL_NAMES             (60 * FT_SECOND)                    /* debugging information can take gigabytes */
#define FT_WAIT_LAUNCHER        (5 * FT_SECOND)   /* for one that has no rank left to end by itself */
#define FT_WAIT_CHECK           (120 * FT_SECOND) /* one chunk can take long to decompress */
#define FT_WAIT_PROBE           (20 * FT_SECOND)  /* longer than ssh takes to connect */
#define FT_WAIT_LOADER          (60 * FT_SECOND)  /* libraries may lie on a slow file system */
/* clang-format on */
