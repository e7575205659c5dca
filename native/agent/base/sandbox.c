#include "sandbox.h"

#include "arch.h"
#include "arena.h"
#include "bpf.h"
#include "sys.h"
#include "text.h"

struct sandbox_filter *sandbox_filters;
void (*sandbox_doubt)(void);

/* Stands in for a filter that could not be copied. It counts its uses, as it may have several. */
static struct sandbox_filter opaque;
static uint32_t opaque_uses;
static long installed_count;

static bool lets_through(const struct sandbox_filter *filter, long number,
                         const long arguments[6]) {
    struct seccomp_data call = {number, ARCH_AUDIT, (uintptr_t)sys_call, {0}};
    for (int i = 0; i < 6; i++)
        call.args[i] = (unsigned long)arguments[i];
    return bpf_lets_through(bpf_action((const void *)filter->code, filter->length, &call));
}

static bool may_bind(const struct sandbox_filter *filter) {
    return filter != &opaque && !LOAD(filter->withdrawn) &&
           (!filter->vfork_child || filter->thread == arch_thread_pointer());
}

static void withdraw(struct sandbox_filter *filter) {
    STORE(filter->withdrawn, true);
    while ((filter = LOAD(sandbox_filters)) && LOAD(filter->withdrawn))
        SWAP_IF(sandbox_filters, filter, filter->next);
}

/* A vfork child's filter goes once its parent runs again, if there is a safe way to tell. */
static bool has_lapsed(struct sandbox_filter *filter) {
    for (struct sandbox_filter *each = LOAD(sandbox_filters); each; each = each->next)
        if (may_bind(each) && !lets_through(each, __NR_getpid, (long[6]){0}))
            return false;
    if (LOAD(opaque_uses) || arch_syscall(__NR_getpid, 0, 0, 0, 0, 0, 0) == filter->vfork_child)
        return false;
    withdraw(filter);
    return true;
}

struct sandbox_filter *sandbox_next(const struct sandbox_filter *after) {
    struct sandbox_filter *filter = after ? after->next : LOAD(sandbox_filters);
    while (filter && (!may_bind(filter) || (filter->vfork_child && has_lapsed(filter))))
        filter = filter->next;
    return filter;
}

bool sandbox_allows(long number, const long arguments[6]) {
    if (LOAD(opaque_uses))
        return false;
    for (struct sandbox_filter *filter = NULL; (filter = sandbox_next(filter));)
        if (!lets_through(filter, number, arguments))
            return false;
    return true;
}

void sandbox_resolve_doubt(void) {
    void (*resolve)(void) = LOAD(sandbox_doubt);
    if (resolve)
        resolve();
    SWAP_IF(sandbox_doubt, resolve, NULL);
}

long sandbox_known_count(void) {
    return LOAD(installed_count);
}

void sandbox_inherit(struct sandbox_filter *filter, long known_count) {
    filter->is_inherited = true;
    filter->next = sandbox_filters;
    sandbox_filters = filter;
    installed_count = MAX(known_count, 0);
}

struct sandbox_filter *sandbox_add_strict(void) {
    FETCH_ADD(opaque_uses, 1);
    SWAP_IF(sandbox_filters, NULL, &opaque);
    return &opaque;
}

static struct sandbox_filter *add_copy(const struct sock_filter *code, size_t length,
                                       int vfork_child) {
    struct sandbox_filter *filter = arena_take(sizeof *filter + length * sizeof *code);
    if (!filter)
        return sandbox_add_strict();
    filter->length = length;
    filter->vfork_child = vfork_child;
    filter->thread = arch_thread_pointer();
    memcpy(filter->code, code, length * sizeof *code);
    do
        filter->next = LOAD(sandbox_filters);
    while (!SWAP_IF(sandbox_filters, filter->next, filter));
    return filter;
}

struct sandbox_filter *sandbox_add(const void *program, int vfork_child) {
    const struct sock_fprog *given = program;
    /* Libraries pass bad pointers on purpose, to learn which flags the kernel knows. */
    if (!sys_readable((uintptr_t)given) || !sys_readable((uintptr_t)given->filter) || !given->len ||
        !sys_readable((uintptr_t)(given->filter + given->len - 1)))
        return sandbox_add_strict();
    return add_copy(given->filter, given->len, vfork_child);
}

void sandbox_forget(void) {
    STORE(sandbox_filters, NULL);
    opaque_uses = installed_count = 0;
}

void sandbox_adopt(const uint64_t *filters, size_t words) {
    for (size_t at = 0; at < words; at += 1 + filters[at])
        sandbox_settle(add_copy((const void *)&filters[at + 1], filters[at], 0), true);
}

void sandbox_settle(struct sandbox_filter *filter, bool installed) {
    if (installed)
        FETCH_ADD(installed_count, !filter->vfork_child);
    else if (filter != &opaque)
        withdraw(filter);
    else if (FETCH_ADD(opaque_uses, -1) == 1)
        SWAP_IF(sandbox_filters, &opaque, NULL);
}

bool sandbox_reconcile(long count) {
    if (count <= LOAD(installed_count))
        return true;
    sandbox_add_strict();
    return false;
}
