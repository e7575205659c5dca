#pragma once

/* Call before a fork. It looks libc's exec up once, which would cost each child several page
 * faults. Safe in a signal handler, after fork and under threads. */
void exec_prepare(void);
