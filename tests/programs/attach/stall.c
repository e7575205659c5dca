/* Preloaded into the collector, it logs each time that a thread is set going, and stalls after the
 * one that STALL_AT numbers. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { CONTINUE = 7 }; /* PTRACE_CONT, whose header declares the function otherwise */

long ptrace(int request, pid_t tid, void *address, void *data) {
    static int count;
    __typeof__(ptrace) *real = dlsym(RTLD_NEXT, "ptrace");
    long result = real(request, tid, address, data);
    if (request == CONTINUE) {
        dprintf(2, "set going\n");
        if (++count == atoi(getenv("STALL_AT")))
            usleep(800000);
    }
    return result;
}
