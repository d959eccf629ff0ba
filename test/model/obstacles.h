/* Why a state of the simulated MPI may look, in its ledgers, just like one that can still move. */
#pragma once

enum obstacle {
    NO_OBSTACLE,
    WILDCARD_HAD_CHOICE, /* and has not been waited for, so which message it took is not known */
    CROWDED_TALLY,       /* with three kinds of message, or with two communicators' */
    TRANSFER_MAY_STALL,  /* and is waited for together with one that may have gone unmatched */
    CALL_FORGOTTEN,      /* a member has made too many collectives since one that did not match */
    OBSTACLES,
};

enum obstacle obstacle_now(void);
const char *obstacle_name(enum obstacle obstacle);
