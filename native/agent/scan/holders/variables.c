/* Each word is a root of its own, since the symbols are for the reader to find. Only where there
 * are many are they joined here, so that an array of a million pointers is not a million roots. */
#include "variables.h"

#include "elf/symtab.h"
#include "heap/allocator.h"
#include "heap/mappings.h"
#include "image/image.h"
#include "libc/libc.h"
#include "scan/descriptors.h"

#define WORD sizeof(uintptr_t)
#define FEW_ROOTS 256
#define MOST_UNNAMED_ROOTS 1024
#define MOST_ROOTS 16384
#define LARGEST_STRIDE 4096
#define JOINED 1 /* in a place: it is of one root with the place before */

struct variables {
    struct graph *graph;
    size_t root_count;
};

#define PLACES(variables) ITEMS(uintptr_t, (variables)->graph->places)
#define PLACE_COUNT(variables) ITEM_COUNT(uintptr_t, (variables)->graph->places)

struct module_visit {
    struct graph *graph;
    struct descriptor descriptor;
    int tid;
    size_t tls_number;
    const struct link_map *object;
};

/* The loader puts a module's link map into its table of offsets, which is no variable. */
static bool list_places(struct range piece, void *context) {
    const struct module_visit *visit = context;
    uint32_t site;
    for (uintptr_t at = ALIGN_UP(piece.begin, WORD), *place; at + WORD <= piece.end; at += WORD) {
        const void *word = *(const void *const *)at;
        if (word && word != visit->object && graph_would_follow(visit->graph, at, &site) &&
            (place = APPEND(uintptr_t, visit->graph->places)))
            *place = at;
    }
    return graph_goes_on(visit->graph);
}

static void join(struct variables *variables, size_t index) {
    variables->root_count -= !(PLACES(variables)[index] & JOINED);
    PLACES(variables)[index] |= JOINED;
}

static void join_variable(struct range variable, void *context) {
    struct variables *variables = context;
    const uintptr_t *places = PLACES(variables);
    size_t index = 0, count = PLACE_COUNT(variables);
    if (variable.end - variable.begin <= WORD)
        return;
    for (size_t end = count; index < end;) {
        size_t middle = (index + end) / 2;
        if (places[middle] < variable.begin)
            index = middle + 1;
        else
            end = middle;
    }
    while (++index < count && (places[index] & ~JOINED) + WORD <= variable.end)
        join(variables, index);
}

/* Without symbols, close neighbours that point to blocks of one site are taken for an array. */
static void join_neighbours(struct variables *variables, size_t most) {
    const uintptr_t *places = PLACES(variables);
    for (size_t stride = WORD; stride && variables->root_count > most; stride *= 8) {
        uint32_t site = 0;
        for (size_t i = 0; i < PLACE_COUNT(variables); i++) {
            uint32_t before = site;
            graph_would_follow(variables->graph, places[i] & ~JOINED, &site);
            if (i && (places[i] | JOINED) - (places[i - 1] | JOINED) <= stride &&
                (site == before || stride > LARGEST_STRIDE))
                join(variables, i);
        }
        most = stride < LARGEST_STRIDE ? most : MOST_ROOTS;
    }
}

/* Adds a root like `root` for each of the places, less `origin`. */
static void add_places(struct graph *graph, struct graph_root root, uintptr_t origin) {
    struct variables variables = {graph, ITEM_COUNT(uintptr_t, graph->places)};
    bool is_named = variables.root_count > FEW_ROOTS && root.kind == HOLDER_GLOBAL &&
                    symtab_each_variable_of(root.object, join_variable, &variables);
    join_neighbours(&variables, is_named                  ? MOST_ROOTS
                                : root.kind == HOLDER_TLS ? FEW_ROOTS
                                                          : MOST_UNNAMED_ROOTS);
    const uintptr_t *place = PLACES(&variables), *end = place + PLACE_COUNT(&variables), *next;
    for (; place < end; place = next) {
        for (next = place + 1; next < end && *next & JOINED;)
            next++;
        root.first = *place - origin;
        root.last = (next[-1] & ~JOINED) - origin;
        graph_begin_root(graph, root);
        while (place < next)
            graph_follow(graph, *(const uintptr_t *)(*place++ & ~JOINED), 0);
        graph_end_root(graph);
    }
    graph->places.used = 0;
}

static bool is_allocators(const struct link_map *object) {
    for (const struct link_map **library = allocator.libraries; *library; library++)
        if (*library == object && allocator.is_well_known)
            return true;
    return object == object_agent();
}

static enum root_kind kind_of(const struct link_map *object) {
    bool is_libc = object == allocator.libc || range_has(allocator.loader, (uintptr_t)object->l_ld);
    return is_libc || (object == object_first() && allocator.is_built_in) ? ROOT_LIBC
                                                                          : ROOT_PROGRAM;
}

const struct link_map *variables_next_object(const struct link_map *object) {
    return libc_loader_state()->r_state == RT_CONSISTENT ? object->l_next : object_next(object);
}

uint64_t variables_bytes(void) {
    uint64_t bytes = 0;
    for (const struct link_map *object = object_first(); object;
         object = variables_next_object(object)) {
        struct object_headers headers = object_headers(object);
        for (const ElfW(Phdr) *each = headers.first; headers.count--; each++)
            if (each->p_type == PT_LOAD && each->p_flags & PF_W && object != object_agent())
                bytes += each->p_memsz;
    }
    return bytes;
}

static void each_object(void (*visit)(struct module_visit *), struct module_visit *context) {
    for (const struct link_map *object = object_first(); object && graph_goes_on(context->graph);
         object = variables_next_object(object)) {
        context->graph->marker->root = kind_of(object);
        context->object = object;
        visit(context);
    }
}

static void add_data(struct module_visit *visit) {
    struct graph *graph = visit->graph;
    const struct link_map *object = visit->object;
    struct object_headers headers = object_headers(object);
    for (const ElfW(Phdr) *each = headers.first; headers.count--; each++) {
        uintptr_t begin = object->l_addr + each->p_vaddr;
        if (each->p_type == PT_LOAD && each->p_flags & PF_W && !is_allocators(object))
            memory_each_piece((struct range){begin, begin + each->p_memsz},
                              graph->older_allowance ? PAGES_IN_USE : PAGES_WRITTEN, list_places,
                              visit);
    }
    add_places(graph, (struct graph_root){HOLDER_GLOBAL, .object = object}, 0);
}

static void add_tls(struct module_visit *visit) {
    struct graph *graph = visit->graph;
    const struct link_map *object = visit->object;
    struct object_headers headers = object_headers(object);
    for (const ElfW(Phdr) *each = headers.first; headers.count--; each++) {
        if (each->p_type != PT_TLS || !each->p_memsz)
            continue;
        uintptr_t begin = descriptor_tls(&visit->descriptor, object, ++visit->tls_number);
        if (!begin || is_allocators(object))
            return;
        graph->is_in_tls = true;
        memory_each_piece((struct range){begin, begin + each->p_memsz}, PAGES_IN_USE, list_places,
                          visit);
        add_places(graph, (struct graph_root){HOLDER_TLS, visit->tid, .object = object}, begin);
        graph->is_in_tls = false;
    }
}

static void add_mappings(struct graph *graph) {
    size_t count;
    graph->marker->root = ROOT_PROGRAM;
    for (const struct mapping *each = mappings_all(&count); count--; each++) {
        if (each->owner != MAPPED_BY_PROGRAM || stacks_run_in(graph->stacks, each->range))
            continue;
        uint32_t site = image_owns(each->site) ? each->site : 0;
        graph_begin_root(graph, (struct graph_root){HOLDER_MAPPING, .first = site, .last = site});
        graph_follow_range(graph, each->range, true);
        graph_end_root(graph);
    }
}

void variables_add(struct graph *graph) {
    each_object(add_data, &(struct module_visit){.graph = graph});
    for (size_t i = 0; i < graph->stacks->living_count; i++) {
        const struct living_thread *thread = &graph->stacks->living[i];
        each_object(add_tls, &(struct module_visit){graph, descriptor_at(thread->pointer),
                                                    thread->tid, 0, NULL});
    }
    add_mappings(graph);
}
