#include "carried_filters.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/arena.h"
#include "base/proc.h"
#include "base/sandbox.h"
#include "base/sys.h"
#include "image/config.h"

#define NUMBER_BYTES 21 /* the longest, with its comma */
#define SOMEWHERE 0x70000000

static bool has_adopted;

static const char *value_of(const char *variable) {
    const char *at = text_after(variable, FILTER_VARIABLE);
    if (at)
        text_number(&at, 10);
    return at && *at == '=' ? at + 1 : NULL;
}

/* The memory is not the arena's, whose calls may be forbidden. The last agent has tried this one.
 */
bool carried_filters_adopt(char *const *envp) {
    size_t bytes = 0;
    for (char *const *variable = envp; *variable; variable++) {
        const char *at = value_of(*variable);
        bytes += at ? sizeof(struct sandbox_filter) : 0;
        for (; at && *at; at++)
            bytes += *at == ',' ? sizeof(uint64_t) : 0;
    }
    struct sandbox_filter *filter = bytes ? arena_map(bytes) : NULL;
    if (!filter)
        return !bytes;
    for (; *envp; envp++) {
        const char *at = value_of(*envp);
        if (!at)
            continue;
        long kernel_count = text_number(&at, 10);
        for (; *at == ','; filter->length++) {
            at++;
            filter->code[filter->length] = text_number(&at, 10);
        }
        sandbox_inherit(filter, kernel_count - config.seccomp_filters);
        filter = (struct sandbox_filter *)(filter->code + filter->length);
    }
    return has_adopted = true;
}

void carried_filters_confirm(long kernel_count) {
    if (has_adopted && !kernel_count)
        sandbox_forget();
    has_adopted = false;
}

static bool allows_socket_call(long number, enum socket_call call, const long arguments[6]) {
    return sandbox_allows(number, arguments) ||
           (ARCH_SOCKETCALL && sandbox_allows(ARCH_SOCKETCALL, (long[6]){call, SOMEWHERE}));
}

/* The loader's calls for one more library cannot be checked as they are made, nor can the next
 * agent's first. And an agent that cannot connect is of no use. */
static bool next_agent_can_work(void) {
    enum { DATA = PROT_READ | PROT_WRITE, CODE = PROT_READ | PROT_EXEC };
    static const long calls[][7] = {
        {__NR_openat, AT_FDCWD, SOMEWHERE, O_RDONLY | O_CLOEXEC},
        {__NR_read, 3, SOMEWHERE, 832},
        {ARCH_NR_MMAP, 0, 4096, CODE, MAP_PRIVATE | MAP_DENYWRITE, 3},
        {ARCH_NR_MMAP, SOMEWHERE, 4096, DATA, MAP_PRIVATE | MAP_DENYWRITE | MAP_FIXED, 3},
        {ARCH_NR_MMAP, SOMEWHERE, 4096, DATA, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1},
        {ARCH_NR_MMAP, 0, 4096, DATA, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1},
        {ARCH_NR_MMAP, 0, SEGMENT_FIRST_WINDOW, DATA, MAP_SHARED, 3},
        {__NR_mprotect, SOMEWHERE, 4096, PROT_READ},
        {__NR_munmap, SOMEWHERE, 4096},
        {__NR_close, 3},
        {__NR_getpid},
        {__NR_readlinkat, AT_FDCWD, SOMEWHERE, SOMEWHERE, 4096}, /* the loader's, for $LIB */
#ifdef __NR_readlink
        {__NR_readlink, SOMEWHERE, SOMEWHERE, 4096},
#endif
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (!sandbox_allows(calls[i][0], calls[i] + 1))
            return false;
    const long kind[6] = {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK};
    const long message[6] = {3, SOMEWHERE, MSG_DONTWAIT | MSG_NOSIGNAL};
    const long peer[6] = {3, SOL_SOCKET, SO_PEERCRED, SOMEWHERE, SOMEWHERE};
    return allows_socket_call(__NR_socket, SOCKET_socket, kind) &&
           allows_socket_call(__NR_connect, SOCKET_connect, (long[6]){3, SOMEWHERE, 40}) &&
           allows_socket_call(__NR_getsockopt, SOCKET_getsockopt, peer) &&
           allows_socket_call(__NR_sendmsg, SOCKET_sendmsg, message);
}

bool carried_filters_plan(struct carried_filters *plan) {
    *plan = (struct carried_filters){.are_inherited = true};
    if (!sandbox_active())
        return true;
    plan->kernel_count = config.seccomp_filters + sandbox_known_count();
    for (const struct sandbox_filter *filter = NULL; (filter = sandbox_next(filter));) {
        plan->count++;
        plan->text_bytes += sizeof FILTER_VARIABLE + (2 + filter->length) * NUMBER_BYTES;
        plan->kernel_count += filter->vfork_child != 0;
        plan->are_inherited &= filter->is_inherited;
    }
    /* Only this thread's filters go on, and other threads may have more. */
    struct proc_status status;
    if (!plan->are_inherited && !proc_read_status(PROC_SELF "status", &status)) {
        if (status.seccomp_filters > plan->kernel_count)
            return false;
        if (status.seccomp_filters == (status.counts_filters ? config.seccomp_filters : 0)) {
            *plan = (struct carried_filters){0};
            return true;
        }
        if (status.counts_filters)
            plan->kernel_count = status.seccomp_filters;
    }
    return next_agent_can_work();
}

char **carried_filters_write(const struct carried_filters *plan, struct text *text, char **list) {
    const struct sandbox_filter *filter = NULL;
    for (size_t number = 1; number <= plan->count && (filter = sandbox_next(filter)); number++) {
        if (text->length == text->capacity) /* another thread has just added a filter */
            break;
        *list++ = text->bytes + text->length;
        text_add(text, FILTER_VARIABLE);
        text_add_number(text, number);
        text_add(text, "=");
        text_add_number(text, plan->kernel_count);
        for (uint32_t i = 0; i < filter->length; i++) {
            text_add(text, ",");
            text_add_number(text, filter->code[i]);
        }
        text_add_field(text, "");
    }
    return list;
}
