/* The door by which the collector asks the agent of a running process to do something.
 *
 * The agent has no thread of its own. So the collector stops the process's threads, fills in a
 * call, and sends one of them to `entry`, on a stack of the agent's that ends with a signal frame.
 * Once the call is done, the thread waits for the collector to put it back. If the collector has
 * died, it returns through that frame by itself.
 *
 * Both sides are of one build, and so of one architecture: this layout may change freely. */
#pragma once

#include <sys/user.h>

#include "compiler.h"
#include "registers.h"

#define DOOR_SYMBOL "forktail_door"
#define DOOR_PATIENCE_NS 500000000

enum door_command {
    DOOR_MAKE_ROOM = 1, /* of `payload_bytes` */
    DOOR_ATTACH,        /* payload: `filter_bytes` of seccomp filters, then the configuration */
    DOOR_DETACH,
    DOOR_SCAN,       /* payload: `unforked_count` of those, then pointers that the kernel holds */
    DOOR_HOOK_AGAIN, /* after an attach whose pokes were not made */
    DOOR_REAP,       /* the copy of the process that a scan has made */
};

struct stopped_thread {
    struct user_regs_struct registers;
    uint64_t vectors[66]; /* a copy loop may hold the only pointer in one */
    uintptr_t thread_pointer;
    int tid;
    int signal; /* one that was about to be delivered */
    bool stopped;
    bool is_traced;    /* by us, alive or not */
    bool is_awaited;   /* it has been asked to stop, and has not yet */
    bool is_addressed; /* by the process's signals: it is the main thread, or has children */
};

/* A change to code or to a table that the agent leaves to the collector, whose writes need no
 * change of protection. */
struct poke {
    uintptr_t address;
    uint8_t size;
    uint8_t bytes[119];
};

/* A mapping that a fork would leave out, or wipe. */
struct unforked {
    uintptr_t begin, end;
    uintptr_t advice; /* that made it so */
};

/* In a payload, each filter is its length in instructions, as 8 bytes, and then those. */
struct door_call {
    uint32_t command;
    uint32_t thread_count; /* at the start of the room; the payload follows */
    uint32_t payload_bytes;
    uint32_t filter_bytes;
    uint32_t unforked_count;
    uint32_t kernel_filters; /* how many the kernel says that there are */
    uintptr_t main_thread;   /* its thread pointer */
    bool may_copy;           /* a scan may work on a copy of the process */
    bool insists;            /* and need not wait for a moment without a realloc */
    bool saves_all;          /* of the shared memory before it copies, however long that takes */

    uint32_t cause; /* of a failure. CAUSE_BUSY_IN_ALLOCATOR asks for another try */
    uint32_t heap_cause;
    uint32_t scan; /* its serial number */
    bool has_copy; /* that is still to be reaped */
    uintptr_t pokes;
    uint32_t poke_count;
    uint64_t done WIDE_ALIGNED;
};

struct door {
    uintptr_t entry; /* 0 until the agent is ready */
    uintptr_t stack_begin, stack_end;
    uint64_t token;      /* of the recording that it serves, or 0 */
    uint64_t unfinished; /* that of one whose pokes are still to be made; the collector clears it */
    uintptr_t wiped_page;
    uintptr_t room;
    size_t room_bytes;
    struct door_call call;
};
