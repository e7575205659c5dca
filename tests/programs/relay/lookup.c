/* Preloaded, it stands in for a name server. "never" gets no answer, "unknown" does not exist, and
 * any other name is the loopback. */
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

int getaddrinfo(const char *name, const char *port, const struct addrinfo *hints,
                struct addrinfo **found) {
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    if (hints->ai_flags & AI_NUMERICHOST)
        return real(name, port, hints, found);
    while (!strcmp(name, "never"))
        pause();
    return strcmp(name, "unknown") ? real("127.0.0.1", port, hints, found) : EAI_NONAME;
}
