/* The program image that the agent is in: from an exec or a fork, to an exec or the end.
 *
 * `image` is on a page that the kernel wipes in a fork child, however the fork was made. The child
 * begins its own image when it first needs one, so a fork followed at once by exec costs little.
 * A vfork child shares the page; it must change nothing, and is told apart by its pid. */
#pragma once

#include "base/sys.h"
#include "segment.h"

enum {
    TICKET_OFF = UINT32_MAX, /* the heap is not being recorded */
    TICKET_BUSY = UINT32_MAX - 1,
    TICKET_NEW = UINT32_MAX - 2,
};

struct image {
    uint32_t ticket;    /* 0 until begun; then differs from every ancestor's */
    uint32_t own_sites; /* the complement of the last inherited site, so that 0 means none */
    int pid;            /* 0 until begun */
    bool connected;     /* `segment` is its own */
    bool by_fork;
    bool by_attach;
    bool is_copy; /* this process was made only to be scanned */
    int copy;     /* the pid of such a child, until it is reaped */
    bool has_forked;
    bool has_lent_memory; /* to a child that has a pid of its own, as by vfork */
    bool scanning;
    bool missed_calls;              /* to the allocator, while not recording */
    unsigned long children_account; /* these five are reaping.c's */
    uint32_t reaping_pauses;
    uint32_t wordexp_calls;
    uint32_t mute_vforks;
    int last_vfork_child;
    struct lock lock;
    struct lock scan_lock;
    struct lock tracepoint_lock;
    struct lock pool_lock;
    int dying_thread; /* these two are death.c's */
    uint32_t death_due_ms;
    struct known_errors *errors;
    struct python_functions *python_functions;
    bool has_told_of_python, has_too_many_sites;
    uint32_t guards_allowed[2]; /* memcheck/choice.c's */
    uint32_t watch_pauses;      /* these three are watchpoints.c's */
    uint32_t watches_moving;
    struct watches *watches;
    uint32_t event_generation; /* 0 until begun; then differs from every ancestor's */
};

extern HIDDEN struct image *image;

/* Stands in before the start, and after a detach. A fork does not wipe it. */
extern HIDDEN struct image idle_image;

/* What passes to a fork child. */
extern HIDDEN struct lineage {
    bool has_started, is_followed;
    bool is_named;    /* the user launched or attached to this program, or it is a daemon */
    int ancestor_pid; /* of the image that `segment` belongs to */
} lineage;

/* Begins the image if need be. Returns whether it has a segment. Safe anywhere but in a vfork child
 * of a process that has not begun, which is why the vfork hook calls it.
 *
 * This is the one call that goes up the layers. Any hook may be the first to run, even before the
 * constructor, and then it must start every part. So process/lifecycle.c defines it. */
bool image_begin(void);

extern bool image_is_wiped_by_kernel;

/* Whether the caller is the process that `image` describes, with a segment. */
bool image_is_mine(void);

/* Begins the image. Returns whether it may post about its children, if only to an ancestor. */
bool image_can_tell(void);

/* Posts a notice about the calling process, where the collector will see it. */
void image_post(enum notice_type type, int value, const char *first, char *const *rest);

/* Whether the children of this image and its execs are to be recorded. */
bool image_is_followed(void);

void image_stop_recording(void);

/* Compares the kernel's count of seccomp filters with those that the agent knows. */
bool image_knows_its_filters(long count);

ALWAYS_INLINE bool image_owns(uint32_t site) {
    return site > ~PEEK(image->own_sites);
}
