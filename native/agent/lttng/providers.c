#include "providers.h"

#include "base/arena.h"
#include "base/sys.h"
#include "describe.h"
#include "elf/rebind.h"
#include "image/channel.h"
#include "tracing/tracepoints.h"
#include "wires.h"

static const struct link_map *library;
static void *(*real_register)(const void *provider);
static void (*real_unregister)(void *registration);

static struct forktail_site_1 announce(const struct draft *draft) {
    struct forktail_site_1 site = {0};
    tracepoints_answer(&(struct forktail_question_1){&site, draft->text, draft->constants});
    return site;
}

static bool is_known(const struct ust_provider *provider) {
    return provider->major >= OLDEST_PROVIDER_MAJOR && provider->major <= NEWEST_PROVIDER_MAJOR;
}

/* An event that nobody wants gets no probe, so that its call sites stay as cheap as they were. */
static enum absence take_in_event(struct draft *draft, const struct ust_event *event,
                                  const void *owner) {
    describe_absence(draft, event, ABSENCE_NONE);
    if (!tracepoints_want(draft->text))
        return ABSENCE_UNWANTED;
    if (!is_known(event->class->provider))
        return ABSENCE_VERSION;
    if (!describe_event(draft, event))
        return ABSENCE_FIELD;
    struct forktail_site_1 site = announce(draft);
    return !site.on || wire_add(event, &site, owner) ? ABSENCE_NONE : ABSENCE_REFUSED;
}

/* With no `provider`, only its name is known. */
static void take_in(const char *name, const struct ust_provider *provider, const void *owner) {
    if (!tracepoints_are_recorded()) {
        tracepoints_reach_lttng = false; /* for an attach that comes later */
        return;
    }
    struct draft *draft = arena_map(sizeof *draft);
    if (!draft) {
        FETCH_ADD(segment->sites_refused, 1);
        return;
    }
    if (!provider) {
        describe_stranger(draft, name);
        announce(draft);
    }
    for (size_t i = 0; provider && i < provider->event_count; i++) {
        enum absence why = take_in_event(draft, provider->events[i], owner);
        if (why) {
            describe_absence(draft, provider->events[i], why);
            announce(draft);
        }
    }
    SYS(munmap, draft, sizeof *draft);
}

static bool is_never_unloaded(const struct link_map *wanted) {
    const struct link_map *object = object_first();
    while (object && object != wanted)
        object = object_next(object);
    return object;
}

/* One that stays until the end has no owner, which spares an exit the wait for its readers. */
static void *register_provider(const struct ust_provider *provider) {
    void *registration = real_register(provider);
    const struct link_map *home = object_with_data_at((uintptr_t)provider);
    if (home != library)
        take_in(provider->name, registration && is_known(provider) ? provider : NULL,
                is_never_unloaded(home) ? NULL : registration);
    return registration;
}

static void unregister_provider(void *registration) {
    if (registration)
        wires_remove(registration);
    real_unregister(registration);
}

static bool is_within(const void *address, size_t size, struct range range) {
    return !((uintptr_t)address % sizeof(void *)) && range_has(range, (uintptr_t)address) &&
           range_has(range, (uintptr_t)address + size - 1);
}

/* Where liblttng-ust is linked with -Bsymbolic, as on Ubuntu, tracef's and tracelog's providers
 * pass no hook. So they are found in its data: each is a structure that its first event points to.
 */
static void take_in_those_at(struct range data) {
    for (uintptr_t at = ALIGN_UP(data.begin, sizeof at); at < data.end; at += sizeof at) {
        const struct ust_provider *it = (const void *)at;
        if (is_within(it, sizeof *it, data) && is_within(it->events, sizeof at, data) &&
            is_within(*it->events, sizeof **it->events, data) && it->events[0]->provider == it)
            take_in(it->name, is_known(it) ? it : NULL, NULL);
    }
}

static void take_in_librarys_own(void) {
    struct object_headers headers = object_headers(library);
    for (const ElfW(Phdr) *header = headers.first; headers.count--; header++) {
        uintptr_t begin = library->l_addr + header->p_vaddr;
        if (header->p_type == PT_LOAD && header->p_flags & PF_W)
            take_in_those_at((struct range){begin, begin + header->p_filesz});
    }
}

static bool hook(const char *name, void *stand_in, void *real) {
    struct definition definition = {library, object_lookup(library, name)};
    if (!definition.symbol)
        return false;
    *(void **)real = definition_address(definition);
    return rebind_everywhere(&(struct rebinding){name, stand_in, definition, *(void **)real}, 1);
}

bool providers_hook(const struct libraries *libraries) {
    library = libraries->main;
    if (!hook("lttng_ust_probe_unregister", unregister_provider, &real_unregister) ||
        !hook("lttng_ust_probe_register", register_provider, &real_register))
        return false;
    take_in_librarys_own();
    return tracepoints_are_recorded();
}

static void *register_old_provider(const char *const *provider) {
    if (object_with_data_at((uintptr_t)provider) != library)
        take_in(*provider, NULL, NULL);
    return real_register(provider);
}

bool providers_hook_old(const struct libraries *libraries) {
    library = libraries->main;
    /* The library's own providers are named only if something calls them. */
    const char *const calls[] = {"_lttng_ust_tracef", "_lttng_ust_tracelog"};
    for (const struct link_map *object = object_first(); object; object = object->l_next)
        for (size_t i = 0; i < COUNT_OF(calls); i++)
            if (object_imports(object, calls[i]))
                take_in(calls[i] + 1, NULL, NULL);
    return hook("lttng_probe_register", register_old_provider, &real_register);
}
