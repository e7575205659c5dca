/* Preloaded, it refuses threads as a limit on processes does. */
#include <errno.h>

int pthread_create(void) {
    return EAGAIN;
}
