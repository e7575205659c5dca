#include "go_frames.h"

#include "base/sys.h"
#include "elf/object.h"

#define WORD ((int32_t)sizeof(uintptr_t))

static bool read_module(struct go_tables *tables, const struct link_map *object,
                        const uintptr_t *words) {
    uintptr_t begin = words[GO_TABLES], end = words[GO_FUNCTIONS] + words[GO_FUNCTIONS_SIZE];
    const ElfW(Phdr) *segment = begin < end ? object_segment_at(object, begin) : NULL;
    struct go_tables found = {(const uint8_t *)begin, (const uint8_t *)end, words[GO_TEXT]};
    if (!segment || !(segment->p_flags & PF_R) || object_segment_at(object, end - 1) != segment ||
        !go_tables_are_known(&found))
        return false;
    *tables = found;
    return true;
}

/* Nothing exported leads to the moduledata, so it is known by its looks. */
void go_frames_init(struct go_tables *tables, const struct link_map *object) {
    if (!FOLLOWS_CGO || !object_lookup(object, "_cgo_topofstack"))
        return;
    struct object_headers headers = object_headers(object);
    for (const ElfW(Phdr) *header = headers.first; headers.count--; header++) {
        if (header->p_type != PT_LOAD || !(header->p_flags & PF_W))
            continue;
        uintptr_t begin = object->l_addr + header->p_vaddr;
        const uintptr_t *end = (const uintptr_t *)ALIGN_DOWN(begin + header->p_filesz, WORD);
        for (const uintptr_t *words = (const uintptr_t *)ALIGN_UP(begin, WORD);
             words + GO_MODULE_WORDS <= end; words++)
            if (go_may_be_module(words[GO_TABLES], words[GO_NAMES]) &&
                read_module(tables, object, words))
                return;
    }
}

enum cfi_result go_frames_find(const struct go_tables *tables, uintptr_t pc, bool interrupted,
                               struct cfi_row *row, struct rule *rule) {
    struct go_frame frame;
    if (!go_find_frame(tables, pc, interrupted, &frame))
        return CFI_ABSENT;
    if (frame.switches_stack && !frame.is_root) {
        if (interrupted || !sys_readable(pc) || !sys_readable(pc + CGO_CODE_BYTES - 8) ||
            !cgo_find_slots((const uint8_t *)pc, &rule->cgo))
            return CFI_MALFORMED;
        rule->kind = RULE_TO_GOROUTINE;
    }
    rule->frame += frame.address - call_address(pc, interrupted);
    *row = (struct cfi_row){.state = {{CFI_IN_REGISTER, REGISTER_SP}, frame.size + WORD, {{0}}},
                            .function = frame.function};
    row->state.registers[REGISTER_RA] =
        (struct cfi_rule){frame.is_root ? CFI_UNDEFINED : CFI_AT_OFFSET, -WORD};
    if (frame.size && !interrupted)
        row->state.registers[REGISTER_FP] = (struct cfi_rule){CFI_AT_OFFSET, -2 * WORD};
    return CFI_FOUND;
}
