/* Catching the signals that would end the process, where the program does not handle them itself.
 */
#pragma once

/* Puts the shim in the place of every fatal signal's default action. */
void ft_takeover_signals(void);
