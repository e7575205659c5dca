#include "poke.h"

#include <sys/mman.h>

#include "arch.h"
#include "base/arena.h"
#include "base/sys.h"
#include "base/text.h"

static struct door_call *listener;
static struct poke *list;
static size_t capacity;

void pokes_list_in(struct door_call *call) {
    listener = call;
}

bool pokes_are_listed(void) {
    return listener;
}

static bool add_to_list(uintptr_t address, const void *bytes, size_t size) {
    if (listener->poke_count == capacity) {
        size_t larger = MAX(256, 4 * capacity);
        struct poke *copy = arena_take(larger * sizeof *copy);
        if (!copy)
            return false;
        list = memcpy(copy, list, capacity * sizeof *copy);
        capacity = larger;
    }
    struct poke *next = &list[listener->poke_count++];
    next->address = address;
    memcpy(next->bytes, bytes, next->size = size);
    listener->pokes = (uintptr_t)list;
    return true;
}

/* This works where a policy forbids writable code. */
static bool write_as_debugger(uintptr_t address, const void *bytes, size_t size) {
    int memory = sys_open_to_write(PROC_SELF "mem");
    if (memory < 0)
        return false;
    long written = sys_write_at(memory, bytes, size, address);
    SYS(close, memory);
    return written == (long)size;
}

/* The pages stay executable throughout, since a policy might refuse to make them so again. */
static bool write_in_place(uintptr_t address, const void *bytes, size_t size) {
    uintptr_t first = ALIGN_DOWN(address, page_size), length = address + size - first;
    if (SYS(mprotect, first, length, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
        return false;
    memcpy((void *)address, bytes, size);
    arch_publish_code(address, size);
    SYS(mprotect, first, length, PROT_READ | PROT_EXEC);
    return true;
}

bool poke(uintptr_t address, const void *bytes, size_t size) {
    if (listener)
        return add_to_list(address, bytes, size);
    return write_as_debugger(address, bytes, size) || write_in_place(address, bytes, size);
}
