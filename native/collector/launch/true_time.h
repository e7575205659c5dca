/* libfaketime and its like change the clocks, sleeps and file times of whatever they are preloaded
 * into. The command is to have them, and the collector is not. */
#pragma once

/* Call first. If one is preloaded, starts the collector again without any preloads. When it
 * returns, the environment is as it was given. */
void true_time_ensure(char **argv);
