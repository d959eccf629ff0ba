/* Writing out what C's stdio and gfortran's units have buffered, once the guardian has saved the
 * files and asks for it. Any stream may be locked for good, so threads of their own do that. */
#pragma once

/* For the sentinel of a stopped rank. Calling it again does nothing. */
void ft_drain_prepare(void);
