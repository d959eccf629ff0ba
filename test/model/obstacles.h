/* Why a state of the simulated MPI may look, in its ledgers, just like one that can still move. */
#pragma once

enum obstacle {
    NO_OBSTACLE,
    WILDCARD_HAD_CHOICE, /* and has not been waited for, so which message it took is not known */
    CROWDED_TALLY,       /* with three kinds of message, or with two communicators' */
    TRANSFER_MAY_STALL,  /* and is waited for together with one that may have gone unmatched */
    OBSTACLES,
};

enum obstacle obstacle_now(void);
