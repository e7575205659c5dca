#include "object.h"

#include "base/deep.h"
#include "base/startup.h"
#include "base/sys.h"
#include "base/text.h"
#include "rebind.h"
#include "versions.h"

/* glibc 2.35's `struct dl_find_object`, spelled out so that older headers will do. */
struct found_object {
    unsigned long long flags;
    void *begin;
    void *end;
    struct link_map *object;
    unsigned long long rest[12];
};

extern ElfW(Dyn) _DYNAMIC[];

bool agent_came_late;
static const struct link_map *agent, *last, *libc;
static int (*find_object)(void *address, struct found_object *found);

/* libc comes before a preloaded agent only when it is itself the command. */
void objects_init(void) {
    const struct link_map *object = object_first();
    for (; object && object->l_ld != _DYNAMIC; object = object->l_next) {
        bool is_libc = object_lookup(object, LIBC_MARK);
        agent_came_late |= is_libc && object != object_first();
        if (is_libc || object_lookup(object, "__tls_get_addr"))
            last = object;
    }
    for (agent = object; object && !agent_came_late; object = object->l_next)
        last = object;
    for (libc = object_first(); libc && !object_lookup(libc, LIBC_MARK);)
        libc = object_next(libc);
    startup_init(agent_came_late ? definition_address(definition_after_agent("getauxval")) : NULL);
    find_object = definition_address(definition_after_agent("_dl_find_object"));
}

const struct link_map *object_first(void) {
    return libc_loader_state()->r_map;
}

const struct link_map *object_next(const struct link_map *object) {
    return object == last ? NULL : object->l_next;
}

const struct link_map *object_agent(void) {
    return agent;
}

/* Its code comes after its dynamic section, and old kernels link it at an address of its own. */
static bool is_vdso(const struct link_map *object) {
    return startup.vdso && (uintptr_t)object->l_ld - startup.vdso < page_size;
}

/* The kernel leaves the gaps between the loader's segments free, so another object may lie there.
 * Only the newest glibc allows for that. */
static const struct link_map *find_at(uintptr_t address, bool is_data) {
    if (find_object) {
        struct found_object found;
        if (find_object((void *)address, &found))
            return NULL;
        if (found.object->l_addr != startup.loader_base || object_segment_at(found.object, address))
            return found.object;
    }

    /* Another thread may be unlinking an entry that came after the start, so those are probed, and
     * an object's own memory is read only if it fits: linkers put code before the dynamic section,
     * and only a prelinked object begins far above its bias. musl unloads nothing. */
    const struct link_map *object = object_first();
    if (object_segment_at(object, address))
        return object;
    bool may_go = false;
    for (int limit = 65536; limit; limit--) {
        may_go |= object == last && !LIBC_IS_MUSL;
        if (!(object = object->l_next) || (may_go && !sys_readable((uintptr_t)object)))
            break;
        struct range code = {object->l_addr, (uintptr_t)object->l_ld};
        bool fits = is_data ? address >= code.begin && (!may_go || sys_readable(code.end))
                            : is_vdso(object) || range_has(code, address);
        if (fits && object_segment_at(object, address))
            return object;
    }
    return NULL;
}

const struct link_map *object_at(uintptr_t address) {
    return find_at(address, false);
}

const struct link_map *object_with_data_at(uintptr_t address) {
    const struct link_map *object = find_at(address, true);
    return object && object_segment_at(object, address) ? object : NULL;
}

static bool is_header(uintptr_t address) {
    return sys_readable(address) && !memcmp((const void *)address, ELFMAG, SELFMAG);
}

/* A prelinked object begins above its bias. Linkers put one of these tables in its first page. */
static const ElfW(Ehdr) * find_header(const struct link_map *object) {
    static const long tags[] = {DT_HASH, DT_GNU_HASH, DT_SYMTAB};
    uintptr_t address = object->l_addr;
    for (size_t i = 0; !is_header(address); i++) {
        if (i == COUNT_OF(tags))
            return NULL;
        address = ALIGN_DOWN((uintptr_t)object_table(object, tags[i]), page_size);
    }
    return (const void *)address;
}

struct object_headers object_headers(const struct link_map *object) {
    if (object == object_first())
        return (struct object_headers){startup.headers, startup.header_count};
    const ElfW(Ehdr) * header;
    struct found_object found;
    /* For a loader with gaps between its segments, newer glibc gives only the one segment. */
    if (find_object && find_object(object->l_ld, &found) == 0 &&
        !memcmp(found.begin, ELFMAG, SELFMAG))
        header = found.begin;
    else if (is_vdso(object))
        header = (const void *)startup.vdso;
    else if (!(header = find_header(object)))
        return (struct object_headers){0};
    const ElfW(Phdr) *first = (const void *)((const char *)header + header->e_phoff);
    uintptr_t end = (uintptr_t)(first + header->e_phnum);
    bool mapped = end - (uintptr_t)header <= page_size || sys_readable(end - 8);
    return (struct object_headers){first, mapped ? header->e_phnum : 0};
}

const ElfW(Phdr) * object_segment_at(const struct link_map *object, uintptr_t address) {
    struct object_headers headers = object_headers(object);
    for (const ElfW(Phdr) *header = headers.first; headers.count--; header++)
        if (header->p_type == PT_LOAD &&
            address - object->l_addr - header->p_vaddr < header->p_memsz)
            return header;
    return NULL;
}

bool object_seals(const struct link_map *object, uintptr_t address) {
    struct object_headers headers = object_headers(object);
    for (const ElfW(Phdr) *header = headers.first; headers.count--; header++) {
        uintptr_t begin = object->l_addr + header->p_vaddr;
        struct range pages = {ALIGN_DOWN(begin, page_size),
                              ALIGN_DOWN(begin + header->p_memsz, page_size)};
        if (header->p_type == PT_GNU_RELRO && range_has(pages, address))
            return true;
    }
    return false;
}

struct range object_range(const struct link_map *object) {
    struct object_headers headers = object_headers(object);
    struct range range = {0, 0};
    for (const ElfW(Phdr) *header = headers.first; headers.count--; header++) {
        if (header->p_type != PT_LOAD)
            continue;
        if (!range.end)
            range.begin = object->l_addr + header->p_vaddr;
        range.end = object->l_addr + header->p_vaddr + header->p_memsz;
    }
    return range;
}

uintptr_t object_value(const struct link_map *object, long tag) {
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

void *object_table(const struct link_map *object, long tag) {
    uintptr_t value = object_value(object, tag);
    /* The loader relocates these in place, except where the section is read-only. Before Linux
     * 3.16, x86-64's vDSO is linked in the kernel's half of the addresses, which counts as less. */
    bool is_as_linked = value && (int64_t)value < (int64_t)object->l_addr;
    return (void *)(is_as_linked ? value + object->l_addr : value);
}

static ElfW(Sym) * defined_as(const struct link_map *object, uint32_t index, const char *name,
                              const ElfW(Sym) * *previous) {
    ElfW(Sym) *symbol = (ElfW(Sym) *)object_table(object, DT_SYMTAB) + index;
    if (*previous) {
        *previous = symbol == *previous ? NULL : *previous;
        return NULL;
    }
    const char *strings = object_table(object, DT_STRTAB);
    return symbol->st_shndx != SHN_UNDEF && text_equal(strings + symbol->st_name, name) ? symbol
                                                                                        : NULL;
}

static ElfW(Sym) * lookup_gnu(const struct link_map *object, const uint32_t *table,
                              const char *name, const ElfW(Sym) * previous) {
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    enum { BITS = 8 * sizeof(ElfW(Addr)) };
    const ElfW(Addr) *bloom = (const void *)(table + 4);
    const uint32_t *buckets = (const void *)(bloom + table[2]), *chain = buckets + table[0];
    if (!table[0] || !(bloom[hash / BITS & (table[2] - 1)] >> hash % BITS & 1))
        return NULL;
    for (uint32_t index = buckets[hash % table[0]]; index; index++) {
        uint32_t link = chain[index - table[1]];
        ElfW(Sym) *symbol =
            (link | 1) == (hash | 1) ? defined_as(object, index, name, &previous) : NULL;
        if (symbol || link & 1)
            return symbol;
    }
    return NULL;
}

/* Each version of `name` in turn, from NULL to NULL. */
static ElfW(Sym) *
    next_version(const struct link_map *object, const char *name, const ElfW(Sym) * previous) {
    const uint32_t *table = object_table(object, DT_GNU_HASH);
    if (table)
        return lookup_gnu(object, table, name, previous);
    if (!(table = object_table(object, DT_HASH)) || !table[0])
        return NULL;
    uint32_t hash = 0;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (uint8_t)*at;
        hash = (hash ^ (hash & 0xf0000000) >> 24) & 0x0fffffff;
    }
    ElfW(Sym) *symbol = NULL;
    const uint32_t *chain = table + 2 + table[0];
    for (uint32_t index = table[2 + hash % table[0]]; index && !symbol; index = chain[index])
        symbol = defined_as(object, index, name, &previous);
    return symbol;
}

ElfW(Sym) * object_lookup(const struct link_map *object, const char *name) {
    ElfW(Sym) *symbol = NULL;
    while ((symbol = next_version(object, name, symbol)) && version_is_hidden(object, symbol))
        ;
    return symbol;
}

size_t object_symbol_count(const struct link_map *object) {
    const uint32_t *gnu = object_table(object, DT_GNU_HASH), *plain = object_table(object, DT_HASH);
    if (!gnu)
        return plain ? plain[1] : 0;
    const uint32_t *buckets = (const void *)((const ElfW(Addr) *)(gnu + 4) + gnu[2]);
    uint32_t index = 0;
    for (uint32_t i = 0; i < gnu[0]; i++)
        index = MAX(index, buckets[i]);
    while (index && !(buckets[gnu[0] + index - gnu[1]] & 1)) /* to the end of the last chain */
        index++;
    return index + 1;
}

/* Imports lie before the first symbol of the GNU hash table, which lists only definitions. */
const ElfW(Sym) * object_imports(const struct link_map *object, const char *name) {
    const uint32_t *gnu = object_table(object, DT_GNU_HASH), *plain = object_table(object, DT_HASH);
    const ElfW(Sym) *symbols = object_table(object, DT_SYMTAB);
    const char *strings = object_table(object, DT_STRTAB);
    /* With no definition at all, the table says nothing, and linkers put the strings next. */
    size_t count = gnu && gnu[1] > 1 ? gnu[1]
                   : plain           ? plain[1]
                   : strings > (const char *)symbols
                       ? (size_t)(strings - (const char *)symbols) / sizeof *symbols
                       : 0;
    size_t strings_size = object_value(object, DT_STRSZ);
    for (size_t i = 1; i < count; i++)
        if (symbols[i].st_shndx == SHN_UNDEF && symbols[i].st_name < strings_size &&
            text_equal(strings + symbols[i].st_name, name))
            return &symbols[i];
    return NULL;
}

/* If the executable asks for an allocator of a version of its own, all of that one must be used. */
static const char *allocators_version(const char *name) {
    const struct link_map *program = object_first();
    bool is_allocators = text_contains(name, "alloc") || text_contains(name, "free") ||
                         text_contains(name, "memalign");
    const ElfW(Sym) *symbol = is_allocators ? object_imports(program, "malloc") : NULL;
    const char *version = symbol ? version_of(program, symbol) : NULL;
    return version && !text_after(version, "GLIBC_") ? version : NULL;
}

/* One hook stands for every reference to a name, so one version has to: the executable's, or else
 * what a program that is linked today asks of libc, or of the first library that has the name. */
static const char *wanted_version(const char *name) {
    const struct link_map *object = object_first();
    const ElfW(Sym) *symbol = object_imports(object, name);
    const char *version = symbol ? NULL : allocators_version(name);
    if (version)
        return version;
    if (!symbol && libc)
        symbol = object_lookup(object = libc, name);
    if (!symbol)
        for (object = object_first(); object; object = object_next(object))
            if (object != agent && (symbol = object_lookup(object, name)))
                break;
    return symbol ? version_of(object, symbol) : NULL;
}

/* Nearly always there is no choice, and the executable's imports need not be read. */
static ElfW(Sym) * bound_in(const struct link_map *object, const char *name) {
    ElfW(Sym) *symbol = next_version(object, name, NULL);
    if (!symbol || LIBC_IS_MUSL || object == object_first() || !version_of(object, symbol) ||
        (object == libc && !next_version(object, name, symbol)))
        return symbol && version_is_hidden(object, symbol) ? object_lookup(object, name) : symbol;
    const char *wanted = wanted_version(name);
    while (symbol && !version_satisfies(object, symbol, wanted))
        symbol = next_version(object, name, symbol);
    return symbol || object != libc ? symbol : object_lookup(libc, name);
}

static struct definition first_definition(const struct link_map *object, const struct link_map *end,
                                          const char *name) {
    for (; object && object != end; object = object_next(object)) {
        ElfW(Sym) *symbol = bound_in(object, name);
        if (symbol)
            return (struct definition){object, symbol};
    }
    return (struct definition){0};
}

struct definition definition_before_agent(const char *name) {
    const struct link_map *first = object_first();
    return first_definition(first == libc ? first->l_next : first,
                            agent_came_late ? first->l_next : agent, name);
}

struct definition definition_after_agent(const char *name) {
    const struct link_map *first = object_first();
    ElfW(Sym) *own = first == libc ? object_lookup(libc, name) : NULL;
    return own ? (struct definition){libc, own}
               : first_definition(object_next(agent_came_late ? first : agent), NULL, name);
}

void *definition_address(struct definition definition) {
    if (!definition.object)
        return NULL;
    void *address = (void *)(definition.object->l_addr + definition.symbol->st_value);
    if (ELF64_ST_TYPE(definition.symbol->st_info) == STT_GNU_IFUNC)
        return ((void *(*)(uintptr_t))address)(startup.hardware);
    return agent_came_late ? rebind_original(address) : address;
}

struct search {
    const char *name;
    void *function;
};

static void search_next(void *context) {
    struct search *search = context;
    if (!agent)
        objects_init();
    search->function = definition_address(definition_after_agent(search->name));
}

void *next_function(void **cache, const char *name) {
    struct search search = {name, PEEK(*cache)};
    if (unlikely(!search.function)) {
        deep_call(search_next, &search);
        /* Another thread may have filled the cache, and then pointed the symbol at the hook. */
        if (!SWAP_IF(*cache, NULL, search.function))
            return LOAD(*cache);
    }
    return search.function;
}

static int search_late(struct dl_phdr_info *info, size_t size, void *context) {
    struct search *search = context;
    (void)info, (void)size;
    for (const struct link_map *object = last; !search->function && (object = object->l_next);) {
        ElfW(Sym) *symbol = object == agent ? NULL : object_lookup(object, search->name);
        if (symbol)
            search->function = definition_address((struct definition){object, symbol});
    }
    return 1;
}

/* No object is unloaded during dl_iterate_phdr. */
void *next_function_or_late(void **cache, const char *name) {
    struct search search = {name, next_function(cache, name)};
    if (!search.function)
        NEXT(dl_iterate_phdr)(search_late, &search);
    return search.function;
}

/* A stopped thread may be in the middle of unloading one, which then counts. */
bool object_any_imports(const char *name) {
    if (libc_loader_state()->r_state != RT_CONSISTENT)
        return true;
    const struct link_map *object = object_first();
    while (object && !object_imports(object, name))
        object = object->l_next;
    return object;
}
