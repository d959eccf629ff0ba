/* Saying what a blocked rank waits for, which the guardians need to explain a hang. */
#pragma once

/* Tells the guardian what the call of the ledger's keeper waits for, once it has been seen twice.
 * For the sentinel. */
void ft_waits_publish(void);
