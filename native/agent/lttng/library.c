#include "library.h"

#include "base/text.h"
#include "call_sites.h"
#include "connections.h"
#include "daemon.h"
#include "elf/rebind.h"
#include "image/channel.h"
#include "image/config.h"
#include "image/image.h"
#include "providers.h"
#include "readers.h"
#include "tracing/tracepoints.h"

static const struct link_map *find(const char *prefix, const char *version) {
    for (const struct link_map *object = object_first(); object; object = object->l_next) {
        const char *rest = text_after(text_basename(object->l_name), prefix);
        if (rest && text_after(rest, version))
            return object;
    }
    return NULL;
}

/* What an RTLD_DEEPBIND library brings with it calls libc's dlopen, which must lead to ours. */
static void prepare_for_deepbind(void) {
    static uint32_t prepared;
    if (!image_begin() || !(config.flags & CONFIG_EVENTS) || !SWAP_IF(prepared, 0, 1))
        return;
    struct rebinding libcs = {"dlopen", function_of(object_agent(), "dlopen"),
                              definition_after_agent("dlopen"), NULL};
    if (libcs.definition.object)
        rebind_symbols(&libcs, 1);
}

/* Only constructors ask for that library, so no other thread is loading or unloading any. */
void lttng_before_loading(const char *path, bool is_deep) {
    static const struct link_map *hooked;
    if (is_deep && !hooked)
        prepare_for_deepbind();
    const char *version = path ? text_after(path, "liblttng-ust-tracepoint.so.") : NULL;
    if (!version || !image_begin())
        return;
    if (config.flags & CONFIG_EVENTS && text_equal(version, "1"))
        call_sites_protect();
    if (hooked)
        return;
    const struct libraries libraries = {find("liblttng-ust.so.", version),
                                        find("liblttng-ust-tracepoint.so.", version),
                                        find("liblttng-ust-common.so.", version)};
    if (!(hooked = libraries.main))
        return;
    daemon_hook(&libraries);
    if (!(config.flags & CONFIG_EVENTS))
        return;
    if (text_equal(version, "0"))
        tracepoints_reach_lttng = providers_hook_old(&libraries);
    else if (text_equal(version, "1"))
        tracepoints_reach_lttng =
            readers_hook(&libraries) && connections_hook(&libraries) && providers_hook(&libraries);
    POKE(segment->has_lttng, !tracepoints_reach_lttng);
}
