#include "sandbox.h"

#include "arch.h"
#include "arena.h"
#include "bpf.h"
#include "sys.h"
#include "text.h"

struct sandbox_filter {
    struct sandbox_filter *next;
    uint32_t withdrawn;
    uint32_t length; /* 0 forbids everything */
    struct sock_filter code[];
};

struct sandbox_filter *sandbox_filters;

/* Stands in for a filter that could not be copied. It counts its uses, as it may have several. */
static struct sandbox_filter opaque;
static uint32_t opaque_uses;
static long installed_count;

bool sandbox_allows(long number, const long arguments[6]) {
    struct seccomp_data call = {number, ARCH_AUDIT, (uintptr_t)sys_call, {0}};
    for (int i = 0; i < 6; i++)
        call.args[i] = (unsigned long)arguments[i];
    if (LOAD(opaque_uses))
        return false;
    for (struct sandbox_filter *filter = LOAD(sandbox_filters); filter; filter = filter->next)
        if (filter != &opaque && !LOAD(filter->withdrawn) &&
            !bpf_lets_through(bpf_action(filter->code, filter->length, &call)))
            return false;
    return true;
}

struct sandbox_filter *sandbox_add_strict(void) {
    FETCH_ADD(opaque_uses, 1);
    SWAP_IF(sandbox_filters, NULL, &opaque);
    return &opaque;
}

static struct sandbox_filter *add_copy(const struct sock_filter *code, size_t length) {
    struct sandbox_filter *filter = arena_take(sizeof *filter + length * sizeof *code);
    if (!filter)
        return sandbox_add_strict();
    filter->length = length;
    memcpy(filter->code, code, length * sizeof *code);
    do
        filter->next = LOAD(sandbox_filters);
    while (!SWAP_IF(sandbox_filters, filter->next, filter));
    return filter;
}

struct sandbox_filter *sandbox_add(const void *program) {
    const struct sock_fprog *given = program;
    /* Libraries pass bad pointers on purpose, to learn which flags the kernel knows. */
    if (!sys_readable((uintptr_t)given) || !sys_readable((uintptr_t)given->filter) || !given->len ||
        !sys_readable((uintptr_t)(given->filter + given->len - 1)))
        return sandbox_add_strict();
    return add_copy(given->filter, given->len);
}

void sandbox_forget(void) {
    STORE(sandbox_filters, NULL);
    opaque_uses = installed_count = 0;
}

void sandbox_adopt(const uint64_t *filters, size_t words) {
    for (size_t at = 0; at < words; at += 1 + filters[at])
        sandbox_settle(add_copy((const void *)&filters[at + 1], filters[at]), true);
}

void sandbox_settle(struct sandbox_filter *filter, bool installed) {
    if (installed)
        FETCH_ADD(installed_count, 1);
    else if (filter != &opaque)
        STORE(filter->withdrawn, 1);
    else if (FETCH_ADD(opaque_uses, -1) == 1)
        SWAP_IF(sandbox_filters, &opaque, NULL);
}

bool sandbox_reconcile(long count) {
    if (count <= LOAD(installed_count))
        return true;
    sandbox_add_strict();
    return false;
}
