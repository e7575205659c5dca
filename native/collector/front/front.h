/* forktail-collect as a user runs it, where there is no Python: it takes the options of `forktail
 * record`, and does what src/forktail/capture does before and beside the collector proper. */
#pragma once

/* Returns the collector's own command line, in the process that is to be the collector. If `argv`
 * is one already, that is at once. */
char **front_run(char **argv);
