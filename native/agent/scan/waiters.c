#include "waiters.h"

#include <pthread.h>

#include "base/sys.h"
#include "base/text.h"
#include "heap/allocator.h"
#include "heap/footprint.h"
#include "heap/memcheck/ranges.h"
#include "instruction.h"

#define MOST_FRAMES 8
#define MOST_THREADS (1u << 22)
#define MUTEX_KINDS 1024 /* with every flag */
/* Not pthread_join, select or sigwait: only their frames know where to put the result. */
#define WAITERS                                                                                 \
    "pause\0sleep\0usleep\0nanosleep\0clock_nanosleep\0thrd_sleep\0sigwaitinfo\0sigtimedwait\0" \
    "sigsuspend\0pthread_cond_wait\0pthread_cond_timedwait\0pthread_cond_clockwait\0"           \
    "pthread_barrier_wait\0sem_wait\0sem_timedwait\0read\0recv\0accept\0accept4\0poll\0ppoll\0" \
    "epoll_wait\0epoll_pwait\0syscall\0"

#ifndef arch_stopped_call
#define arch_stopped_call(registers, arguments) (-1)
#endif

/* A bit for each argument that the call has. The registers of the others may hold anything. */
static unsigned arguments_of(long number) {
    /* clang-format off */
    switch (number) {
#ifdef __NR_pause
    case __NR_pause: return 0;
    case __NR_poll: return 0x1;
    case __NR_epoll_wait: case __NR_nanosleep: return 0x3;
#endif
    case __NR_read: return 0x2;
    case __NR_clock_nanosleep: return 0xc;
    case __NR_futex: return 0x9; /* of one that waits */
    default: return 0x3f;
    }
    /* clang-format on */
}

static bool is_or_jumps_to(const ElfW(Sym) * symbol, uintptr_t function) {
    uintptr_t at = ranges_original(allocator.libc->l_addr + symbol->st_value),
              end = at + symbol->st_size;
    bool found = at == function;
    for (struct instruction each;
         !found && at < end && instruction_decode((const uint8_t *)at, end - at, at, &each);
         at += each.size)
        found = (each.flow == FLOW_JUMP || each.flow == FLOW_BRANCH) && each.target == function;
    return found;
}

static bool only_waits(uintptr_t function) {
    static uintptr_t last_found;
    for (const char *name = WAITERS; *name && function != last_found; name += strlen(name) + 1) {
        const ElfW(Sym) *symbol = object_lookup(allocator.libc, name);
        if (symbol && is_or_jumps_to(symbol, function))
            last_found = function;
    }
    return function == last_found;
}

/* A wait on a condition keeps its mutex, and goes on counting as one of that one's users. */
static bool is_mutex_in_use(uintptr_t address) {
#if LIBC_IS_MUSL
    return address;
#else
    const pthread_mutex_t *mutex = (const pthread_mutex_t *)address;
    return address % 4 == 0 && footprint_has(address) && memory_touch(address) &&
           memory_touch(address + sizeof *mutex - 1) && mutex->__data.__nusers - 1 < MOST_THREADS &&
           (unsigned)mutex->__data.__kind < MUTEX_KINDS;
#endif
}

static void keep_mutexes(struct marker *marker, const uintptr_t *word, const uintptr_t *end) {
    for (; word < end; word++)
        if (is_mutex_in_use(*word))
            marker_scan_word(marker, *word);
}

void waiter_leave_libc(struct marker *marker, struct stopped_thread *thread,
                       struct unwinder *unwinder) {
    uintptr_t arguments[6] = {0};
    long number = arch_stopped_call(&thread->registers, arguments);
    if (number < 0 || !allocator.libc)
        return;
    struct range libc = object_range(allocator.libc);
    struct unwinder outer = *unwinder;
    struct rule rule;
    for (int depth = 0; range_has(libc, outer.registers.pc); depth++)
        if (depth == MOST_FRAMES || !unwinder_step(&outer, &rule) || outer.registers.interrupted)
            return;
    if (!outer.function || !only_waits(outer.function))
        return;

    if (number == __NR_futex) {
        const uintptr_t *registers = unwinder->registers.value;
        keep_mutexes(marker, registers, registers + REGISTER_COUNT);
        keep_mutexes(marker, (const uintptr_t *)(registers[REGISTER_SP] - ARCH_RED_ZONE),
                     (const uintptr_t *)outer.registers.value[REGISTER_SP]);
    }
    *unwinder = outer;
    memset(thread, 0, offsetof(struct stopped_thread, thread_pointer));
    uint64_t *kept = thread->vectors;
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (REGISTERS_PRESERVED >> i & 1 || i == REGISTER_SP)
            *kept++ = outer.registers.value[i];
    for (unsigned i = 0; i < COUNT_OF(arguments); i++)
        if (arguments_of(number) >> i & 1)
            *kept++ = arguments[i];
}
