#pragma once

/* Puts the shim in the place of every fatal signal's default action. */
void ft_takeover_signals(void);
