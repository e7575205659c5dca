/* ehabi.h, applied to the agent's own process. */
#include "unwind/frames.h"

#include "base/sys.h"
#include "ehabi.h"

#define CACHE_SLOTS 256

struct memory_image {
    struct ehabi_image image;
    const struct link_map *object; /* NULL for any memory that can be read */
    struct range readable;
};

static struct range readable_around(const struct link_map *object, uintptr_t address) {
    if (!object) {
        uintptr_t page = ALIGN_DOWN(address, page_size);
        return (struct range){page, page + (sys_readable(page) ? page_size : 0)};
    }
    const ElfW(Phdr) *segment = object_segment_at(object, address);
    if (!segment || !(segment->p_flags & PF_R))
        return (struct range){0, 0};
    uintptr_t begin = object->l_addr + segment->p_vaddr;
    return (struct range){begin, begin + segment->p_filesz};
}

static bool read_halfword(struct ehabi_image *image, uint32_t address, uint16_t *halfword) {
    struct memory_image *self = (struct memory_image *)image;
    if (unlikely(!range_has(self->readable, address)))
        self->readable = readable_around(self->object, address);
    if (address % 2 || !range_has(self->readable, address))
        return false;
    *halfword = *(const uint16_t *)address;
    return true;
}

static struct memory_image image_of(const struct module *module) {
    struct memory_image self = {.image.read = read_halfword};
    if (!module || !(self.object = module->object))
        return self;
    self.image.entry = module->entry == module->bias ? 0 : module->entry;
    struct object_headers headers = object_headers(self.object);
    for (const ElfW(Phdr) *header = headers.first; headers.count--; header++) {
        if (header->p_type == EHABI_SEGMENT) {
            self.image.index = module->bias + header->p_vaddr;
            self.image.index_size = header->p_memsz;
        }
    }
    return self;
}

/* Reading code is slow, and the full unwinder asks again at every walk. `version` is odd while a
 * slot is being written, and a reader that sees it change takes nothing. */
static struct slot {
    uint32_t version;
    uint32_t pc, generation;
    enum cfi_result found;
    struct cfi_state state;
} cache[CACHE_SLOTS];

static bool recall(struct slot *slot, uint32_t pc, uint32_t generation, struct slot *copy) {
    uint32_t version = LOAD(slot->version);
    *copy = *slot;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return version % 2 == 0 && PEEK(slot->version) == version && copy->pc == pc &&
           copy->generation == generation;
}

static void remember(struct slot *slot, struct slot fresh) {
    uint32_t version = PEEK(slot->version);
    if (version % 2 || !SWAP_IF(slot->version, version, version + 1))
        return;
    fresh.version = version + 1;
    *slot = fresh;
    STORE(slot->version, version + 2);
}

/* Where a signal handler returns to, the row has only `signal_frame`, and arch_step_signal_frame
 * does the rest. */
static enum cfi_result find_row(const struct module *module, uintptr_t pc, bool interrupted,
                                struct cfi_row *row) {
    struct slot *slot = &cache[pc * 0x9e3779b1u / (UINT32_MAX / CACHE_SLOTS + 1)], known;
    uint32_t generation = LOAD(modules_generation);
    bool lasts = module && !interrupted;
    if (lasts && recall(slot, pc, generation, &known)) {
        *row = (struct cfi_row){.state = known.state};
        return known.found;
    }
    struct memory_image self = image_of(module);
    if (ehabi_signal_offset(&self.image, pc)) {
        *row = (struct cfi_row){.signal_frame = true};
        return CFI_FOUND;
    }
    enum cfi_result found = ehabi_find(&self.image, pc, interrupted, row);
    if (lasts)
        remember(slot, (struct slot){0, pc, generation, found, row->state});
    return found;
}

enum cfi_result frames_find(const struct module *module, uintptr_t pc, bool interrupted,
                            struct cfi_row *row) {
    enum cfi_result found = find_row(module, pc, interrupted, row);
    row->function = pc;
    return found;
}

/* Frames have no one layout here, and the code has been read already. */
enum rule_kind frames_guess(const struct module *module, uintptr_t ra, struct rule *rule) {
    (void)module, (void)ra, (void)rule;
    return RULE_FRAMELESS;
}

bool frames_is_in(uintptr_t function, uintptr_t start) {
#ifdef __thumb__ /* zig's -mthumb alone leaves the code ARM, and REGISTER_FP would be wrong */
    __asm__(".inst.n 0x46c0");
#endif
    struct memory_image self = image_of(NULL);
    return ehabi_is_in(&self.image, function, start);
}

bool arch_step_signal_frame(struct registers *registers, struct word_reader *memory) {
    struct memory_image self = image_of(NULL);
    uintptr_t offset = ehabi_signal_offset(&self.image, registers->pc), word;
    struct user_regs saved;
    for (unsigned i = 0; i <= SAVED_STATUS; i++) {
        if (!offset || !memory->read(memory, registers->value[REGISTER_SP] + offset + 4 * i, &word))
            return false;
        saved.uregs[i] = word;
    }
    *registers = arch_stopped_registers(&saved);
    return true;
}
