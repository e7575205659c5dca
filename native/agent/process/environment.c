#include "environment.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/sandbox.h"
#include "elf/object.h"
#include "image/channel.h"
#include "image/config.h"
#include "image/image.h"

#define PRELOAD "LD_PRELOAD="
#define OVERFLOW_UID 65534
#define STACK_ROOM_BYTES (16u << 10)

static const char *agent_path;

/* GCC's AddressSanitizer refuses to start unless it is the first library that has a name. The
 * option that turns the check off is lost on a program with its own __asan_default_options. */
void passage_init(void) {
    struct link_map *agent = (struct link_map *)object_agent();
    agent_path = agent->l_name;
    const char *next = agent->l_next ? text_basename(agent->l_next->l_name) : "";
    /* A debugger that followed a path through /proc/self would open a descriptor of its own. */
    if (text_after(next, "libasan.so") || text_after(next, "libclang_rt.asan") ||
        text_after(agent_path, "/proc/"))
        agent->l_name += strlen(agent_path);
}

static bool is_separator(char character) {
    return character == ':' || character == ' ' || !character;
}

/* What follows our entry, if it comes first in `list`. */
static const char *after_our_entry(const char *list) {
    const char *rest = text_after(list, config.preload);
    return rest && is_separator(*rest) ? rest : NULL;
}

static bool is_ours(const char *variable) {
    return text_after(variable, PRELOAD) || text_after(variable, CONFIG_VARIABLE "=") ||
           text_after(variable, FILTER_VARIABLE);
}

/* A cleaner may have removed the agent's folder from /tmp, and anybody may then make another. */
static bool agent_is_in_place(void) {
    arch_stat file;
    long error =
        text_after(agent_path, "/proc/") ? -ENOENT : SYS(faccessat, AT_FDCWD, agent_path, R_OK);
    if (error || !text_contains(agent_path, "/forktail-agent-"))
        return !error;
    /* A user namespace shows the owner as root or as nobody. */
    return sys_stat(agent_path, &file, AT_SYMLINK_NOFOLLOW) < 0 || file.st_uid == config.uid ||
           !file.st_uid || file.st_uid == OVERFLOW_UID || file.st_uid == sys_user();
}

/* A closed segment may be only an ancestor's, and the socket may be only out of sight. */
static bool recording_is_over(void) {
    if (!segment || !LOAD(segment->closed))
        return false;
    image_begin();
    return LOAD(segment->closed) && SYS(faccessat, AT_FDCWD, config.socket, F_OK) == -ENOENT;
}

/* The loader would complain aloud about an agent that it cannot read. A daemon that outlives its
 * recording passes nothing on, so that no later program depends on the agent's file. */
static enum cause obstacle(struct carried_filters *filters) {
    if (recording_is_over())
        return CAUSE_NO_COLLECTOR;
    if (!agent_is_in_place())
        return sandbox_allows(__NR_faccessat, (long[6]){AT_FDCWD, (long)agent_path, R_OK})
                   ? CAUSE_AGENT_UNREADABLE
                   : CAUSE_SECCOMP;
    return carried_filters_plan(filters) ? CAUSE_NONE : CAUSE_SECCOMP;
}

static bool is_in_vfork_child(void) {
    return image->pid && image->pid != SYS(getpid);
}

/* The caller's stack may be small. But a vfork child that maps memory leaves it behind in its
 * parent, and a filter may refuse. */
static bool may_map(void) {
    return !sandbox_active() && !is_in_vfork_child();
}

struct passage passage_plan(char *const *envp, bool new_process) {
    struct passage passage = {.envp = envp};
    bool followed = image_is_followed();
    if (!config.variable)
        return passage;
    size_t count = 0, filter_count = 0;
    const char *list = NULL, *variable = NULL;
    for (; envp && envp[count]; count++) {
        if (text_after(envp[count], PRELOAD))
            list = envp[count] + strlen(PRELOAD); /* the loader takes the last */
        else if (text_after(envp[count], FILTER_VARIABLE))
            filter_count++;
        else if (!variable && is_ours(envp[count]))
            variable = envp[count];
    }
    if (variable && !config_has_been(variable))
        return (struct passage){.envp = envp, .cause = CAUSE_OTHER_RECORDING};

    uint32_t needed = CONFIG_FOLLOW_EXEC | (new_process ? CONFIG_FOLLOW_FORK : 0);
    if (followed && (config.flags & needed) == needed) {
        passage.cause = obstacle(&passage.filters);
        passage.preload = !passage.cause;
    }
    if (!passage.preload)
        passage.filters = (struct carried_filters){0};
    if (!passage.preload || !variable || !text_equal(variable, config.variable) || !list ||
        !after_our_entry(list) || !passage.filters.are_inherited ||
        passage.filters.count != filter_count)
        passage.room = (count + 3 + passage.filters.count) * sizeof(char *) + sizeof PRELOAD +
                       strlen(config.preload) + 1 + (list ? strlen(list) : 0) +
                       passage.filters.text_bytes;
    passage.is_mapped = passage.room && (passage.room > STACK_ROOM_BYTES || may_map());
    return passage;
}

bool passage_lighten(struct passage *passage) {
    if (!passage->preload || !passage->room)
        return false;
    passage->cause = passage->filters.count ? CAUSE_SECCOMP : CAUSE_NONE;
    passage->preload = false;
    passage->filters = (struct carried_filters){0};
    return true;
}

/* Ours goes first, so that an allocator which the program preloads is behind the hooks. */
static void add_preloads(struct text *text, bool with_ours, const char *list) {
    text_add(text, PRELOAD);
    text_add(text, with_ours ? config.preload : "");
    while (*list) {
        const char *rest = after_our_entry(list);
        if (rest || is_separator(*list)) {
            list = rest ? rest : list + 1;
            continue;
        }
        text_add(text, text->length > strlen(PRELOAD) ? ":" : "");
        while (!is_separator(*list))
            text_add(text, (char[]){*list++, 0});
    }
}

char *const *passage_build(const struct passage *passage, void *room) {
    if (!passage->room || !room)
        return passage->envp;
    size_t added = 3 + passage->filters.count;
    char **copy = room, **end = (char **)((char *)room + passage->room);
    const char *list = "";
    /* The bound matters only if another thread is changing the environment. */
    for (char *const *variable = passage->envp; variable && *variable && copy + added + 1 < end;
         variable++)
        if (!is_ours(*variable))
            *copy++ = *variable;
        else if (text_after(*variable, PRELOAD))
            list = *variable + strlen(PRELOAD);

    struct text text = {(char *)(copy + added), (char *)end - (char *)(copy + added), 0};
    add_preloads(&text, passage->preload, list);
    if (text.length > strlen(PRELOAD))
        *copy++ = text.bytes;
    if (passage->preload)
        *copy++ = (char *)config.variable;
    text_add_field(&text, "");
    *carried_filters_write(&passage->filters, &text, copy) = NULL;
    return room;
}

/* What this thread's last vfork child mapped, and left behind at its exec. */
static __thread struct range left_behind __attribute__((tls_model("initial-exec")));

void *passage_map(const struct passage *passage) {
    if (left_behind.end)
        SYS(munmap, left_behind.begin, left_behind.end - left_behind.begin);
    char *room = arena_map(passage->room);
    left_behind = room && is_in_vfork_child()
                      ? (struct range){(uintptr_t)room, (uintptr_t)room + passage->room}
                      : (struct range){0, 0};
    return room;
}

void passage_release(const struct passage *passage, void *room) {
    if (room && passage->is_mapped) {
        left_behind.end = 0;
        SYS(munmap, room, passage->room);
    }
}
