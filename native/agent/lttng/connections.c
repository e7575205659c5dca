#include "connections.h"

#include "base/arena.h"
#include "base/sys.h"
#include "base/text.h"
#include "elf/rebind.h"
#include "readers.h"

#define CONNECT "lttng_ust_tp_probe_register_queue_release"
#define DISCONNECT "lttng_ust_tp_probe_unregister_queue_release"
#define POOL_BYTES (8u << 20)
#define SMALLEST_PIECE 64u
#define PIECE_SIZES 8

static ust_connection *real_connect, *real_disconnect;
static void *real_calloc, *real_free;
static __thread bool is_connecting __attribute__((tls_model("initial-exec")));

/* Outside the arena, so that a scan follows the pointers in it. Pieces are taken under LTTng's
 * mutex, and so by one thread at a time. */
static char *pool;
static size_t pool_used;
static struct piece {
    struct piece *next;
    size_t size_class;
} *spare[PIECE_SIZES];

static struct piece *take(size_t size_class) {
    struct piece *piece;
    while ((piece = LOAD(spare[size_class])) && !SWAP_IF(spare[size_class], piece, piece->next))
        ;
    size_t size = SMALLEST_PIECE << size_class;
    if (!piece && pool_used + size <= POOL_BYTES)
        piece = (struct piece *)(pool + pool_used), pool_used += size;
    return piece ? memset(piece, 0, size) : NULL;
}

static void *own_calloc(size_t count, size_t size) {
    size_t size_class = 0;
    while (size_class < PIECE_SIZES &&
           SMALLEST_PIECE << size_class < sizeof(struct piece) + count * size)
        size_class++;
    struct piece *piece = is_connecting && size_class < PIECE_SIZES ? take(size_class) : NULL;
    if (!piece)
        return ((__typeof__(&own_calloc))real_calloc)(count, size);
    piece->size_class = size_class;
    return piece + 1;
}

static void own_free(void *block) {
    if ((uintptr_t)block - (uintptr_t)pool >= POOL_BYTES)
        return ((__typeof__(&own_free))real_free)(block);
    struct piece *piece = (struct piece *)block - 1, **list = &spare[piece->size_class];
    do
        piece->next = LOAD(*list);
    while (!SWAP_IF(*list, piece->next, piece));
}

/* LTTng's own changes copy our entries, which would then outlive its session as leaks. */
#define FROM_POOL(function)                                                                    \
    static int pooled_##function(const char *provider, const char *event, void (*probe)(void), \
                                 void *listener, const char *signature) {                      \
        is_connecting = true;                                                                  \
        int error = real_##function(provider, event, probe, listener, signature);              \
        is_connecting = false;                                                                 \
        return error;                                                                          \
    }
FROM_POOL(connect)
FROM_POOL(disconnect)

static int lttng_connects(const char *provider, const char *event, void (*probe)(void),
                          void *listener, const char *signature) {
    readers_expect_lttngs();
    return pooled_connect(provider, event, probe, listener, signature);
}

bool connection_make(const struct ust_event *event, struct ust_listener *listener) {
    readers_expect_ours();
    return !pooled_connect(event->provider->name, event->name, event->class->probe, listener,
                           event->class->signature);
}

void connection_break(const struct ust_event *event, struct ust_listener *listener) {
    pooled_disconnect(event->provider->name, event->name, event->class->probe, listener, NULL);
}

bool connections_hook(const struct libraries *libraries) {
    real_connect = function_of(libraries->tracepoints, CONNECT);
    real_disconnect = function_of(libraries->tracepoints, DISCONNECT);
    return real_connect && real_disconnect && (pool = arena_map(POOL_BYTES)) &&
           rebind_import(libraries->tracepoints, "free", own_free, &real_free) &&
           rebind_import(libraries->tracepoints, "calloc", own_calloc, &real_calloc) &&
           rebind_import(libraries->main, DISCONNECT, pooled_disconnect, NULL) &&
           rebind_import(libraries->main, CONNECT, lttng_connects, NULL);
}
