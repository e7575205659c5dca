#include "call_sites.h"

#include "base/deep.h"
#include "base/text.h"
#include "elf/object.h"
#include "readers.h"
#include "unwind/full.h"

#define MOST_OWN_FRAMES 16
#define FARTHEST_APART 96

/* Two hidden variables that <lttng/tracepoint.h> defines side by side. Until the constructor goes
 * on, each holds its size and then zeros. */
struct ust_functions {
    uint32_t struct_size;
    void *pointers[6];
};

struct ust_destructor_functions {
    uint32_t struct_size;
    void *disable;
    int (*may_run)(void);
};

static bool is_blank(uintptr_t address, size_t size, struct range data) {
    static const struct ust_functions zeros;
    return range_has(data, address) && range_has(data, address + size - 1) &&
           *(const uint32_t *)address == size &&
           !memcmp((const uint32_t *)address + 1, &zeros, size - sizeof(uint32_t));
}

/* Returns how many there are, and leaves the last in `found`. */
static unsigned find_in(struct range data, struct ust_destructor_functions **found) {
    unsigned count = 0;
    for (uintptr_t at = ALIGN_UP(data.begin, sizeof at); at < data.end; at += sizeof at) {
        if (!is_blank(at, sizeof(struct ust_functions), data))
            continue;
        for (uintptr_t near = at - FARTHEST_APART; near <= at + FARTHEST_APART; near += sizeof at)
            if (is_blank(near, sizeof **found, data))
                *found = (void *)near, count++;
    }
    return count;
}

static const struct link_map *calling_object(void) {
    struct unwinder unwinder;
    struct rule rule;
    UNWINDER_START(&unwinder);
    for (int i = 0; i < MOST_OWN_FRAMES && unwinder_step(&unwinder, &rule); i++) {
        const struct link_map *object = object_at(unwinder.registers.pc);
        if (object != object_agent())
            return object;
    }
    return NULL;
}

static int may_clear(void) {
    return !readers_are_ours();
}

static void protect(void *unused) {
    (void)unused;
    const struct link_map *object = calling_object();
    struct object_headers headers = object ? object_headers(object) : (struct object_headers){0};
    struct ust_destructor_functions *found = NULL;
    unsigned count = 0;
    for (const ElfW(Phdr) *header = headers.first; headers.count--; header++) {
        uintptr_t begin = object->l_addr + header->p_vaddr;
        if (header->p_type == PT_LOAD && header->p_flags & PF_W)
            count += find_in((struct range){begin, begin + header->p_filesz}, &found);
    }
    if (count == 1 && !object_seals(object, (uintptr_t)found))
        found->may_run = may_clear;
}

void call_sites_protect(void) {
    deep_call(protect, NULL);
}
