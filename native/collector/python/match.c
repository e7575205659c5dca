#include "match.h"

#include <string.h>

#define WORD sizeof(uintptr_t)
#define UNIT_BYTES 2
/* An instruction with its caches, which the pointer may have passed already. */
#define LONGEST_INSTRUCTION 11
#define MOST_VOTES 4096
#define BELIEVED_PART 6
#define PROVING_VOTES 8
#define MOST_POINTERS 12
/* More calls of the loop than this do not fit in a sample's copy. */
#define KNOWN_LOOPS 128
#define UNMATCHED_LOOPS 32
/* How far apart a reading and a sample may be, for the reading to vote, to vouch for the only path
 * that fits, and to settle which of several it was. */
#define CLOSE_NS (2 * MILLISECOND_NS)
#define RECENT_NS (100 * MILLISECOND_NS)
#define AT_ONCE_NS (MILLISECOND_NS / 4)
/* A frame that is in all the readings of so long a time is taken to have been there between them.
 */
#define LASTING_NS (20 * MILLISECOND_NS)

/* A call of the loop, as the copy has it. */
struct loop {
    bool is_known; /* it is in the copy */
    bool is_calling;
    uintptr_t words[LOOP_WORDS];
    uint64_t filter[16]; /* a bit for each of the words */
};

static struct loop loops[KNOWN_LOOPS];
static size_t loops_filled;
static uint16_t believed[MOST_POINTERS]; /* positions in `words`, the best first */
static size_t believed_count;

static const struct trail_frame *frame_of(const struct evidence *evidence, size_t loop) {
    return &evidence->trail->frames[evidence->loops[loop]];
}

static bool holds(const struct evidence *evidence, size_t loop, uintptr_t anchor) {
    const struct trail_frame *frame = frame_of(evidence, loop);
    return anchor >= frame->sp && anchor < frame[1].sp;
}

static bool take_words(const struct evidence *evidence, size_t index, uintptr_t *words) {
    const struct snapshot *snapshot = evidence->snapshot;
    const struct trail_frame *frame = &evidence->trail->frames[index];
    uintptr_t offset = frame->sp - snapshot->registers.value[REGISTER_SP];
    size_t size = MIN(frame[1].sp - frame->sp, FRAME_SLOTS * WORD);
    if (index >= TRAIL_REGISTERS || offset > snapshot->size || size > snapshot->size - offset)
        return false;
    memcpy(words, evidence->trail->registers[index], REGISTER_COUNT * WORD);
    memcpy(words + REGISTER_COUNT, (const uint8_t *)snapshot->stack + offset, size);
    return true;
}

static unsigned filter_bit(uintptr_t word) {
    return (word >> 3 ^ word >> 13) % 1024;
}

/* NULL if it lies beyond the copy. */
static const struct loop *loop_at(const struct evidence *evidence, size_t number) {
    for (; loops_filled <= number && loops_filled < KNOWN_LOOPS; loops_filled++) {
        struct loop *loop = memset(&loops[loops_filled], 0, sizeof *loop);
        size_t index = evidence->loops[loops_filled];
        const struct trail_frame *frame = frame_of(evidence, loops_filled);
        loop->is_known = take_words(evidence, index, loop->words);
        loop->is_calling = !frame->is_interrupted;
        if (index && frame[-1].object == frame->object)
            take_words(evidence, index - 1, loop->words + FRAME_WORDS);
        for (size_t i = 0; i < LOOP_WORDS; i++)
            loop->filter[filter_bit(loop->words[i]) / 64] |= 1ull
                                                             << filter_bit(loop->words[i]) % 64;
    }
    return number < KNOWN_LOOPS && loops[number].is_known ? &loops[number] : NULL;
}

static bool has_word(const struct loop *loop, uintptr_t word) {
    if (loop->filter[filter_bit(word) / 64] >> filter_bit(word) % 64 & 1)
        for (size_t i = 0; i < LOOP_WORDS; i++)
            if (loop->words[i] == word)
                return true;
    return false;
}

/* The instruction that a word points to, or 0. The loop also keeps a pointer to the very first. */
static long unit_of(const struct code_copy *code, uintptr_t word) {
    uintptr_t offset = word - code->bytecode;
    return offset % UNIT_BYTES || offset / UNIT_BYTES > code->units ? 0 : offset / UNIT_BYTES;
}

static bool is_near(long unit, long instruction) {
    return unit && instruction >= 0 && unit >= instruction &&
           unit <= instruction + LONGEST_INSTRUCTION;
}

static void vote(const struct evidence *evidence) {
    struct interpreter_file *file = evidence->file;
    const struct call_path *path = evidence->latest;
    const struct loop *loop = loop_at(evidence, 0);
    if (!path || !loop || !holds(evidence, 0, path->anchor))
        return;
    for (size_t i = 0; i < LOOP_WORDS; i++) {
        long unit = unit_of(path->code, loop->words[i]);
        if (!is_near(unit, path->instruction))
            continue;
        if (loop->is_calling)
            file->lead[i] = MAX(MIN(file->lead[i] + (unit > path->instruction ? 1 : -1), 64), -64);
        /* A slot may keep an old value, which is right by chance in a short loop. */
        if ((file->votes[i] += i % FRAME_WORDS < REGISTER_COUNT ? 2 : 1) >= MOST_VOTES)
            for (size_t j = 0; j < LOOP_WORDS; j++)
                file->votes[j] /= 2;
    }
}

static void choose_believed(const struct interpreter_file *file) {
    unsigned most = 1;
    for (size_t i = 0; i < LOOP_WORDS; i++)
        most = MAX(most, file->votes[i]);
    believed_count = 0;
    for (size_t i = 0; i < LOOP_WORDS; i++) {
        if (file->votes[i] * (unsigned)BELIEVED_PART < most)
            continue;
        size_t at = believed_count;
        believed_count = MIN(believed_count + 1, MOST_POINTERS);
        for (; at && file->votes[believed[at - 1]] < file->votes[i]; at--)
            if (at < MOST_POINTERS)
                believed[at] = believed[at - 1];
        if (at < MOST_POINTERS)
            believed[at] = i;
    }
}

/* `seen` is the instruction that a reading had. */
static long instruction_from(const struct evidence *evidence, const struct loop *loop,
                             size_t position, long unit, long seen) {
    return unit - (loop->is_calling && unit != seen && evidence->file->lead[position] >= 0);
}

/* Where a loop is in a frame's code, or -1 if nothing in the copy says that it runs that code. */
static long instruction_in(const struct evidence *evidence, const struct loop *loop,
                           const struct code_copy *code, long seen) {
    long unit;
    for (size_t i = 0; i < believed_count; i++)
        if ((unit = unit_of(code, loop->words[believed[i]])))
            return instruction_from(evidence, loop, believed[i], unit, seen);
    for (size_t i = 0; i < LOOP_WORDS; i++)
        if (is_near(unit_of(code, loop->words[i]), seen))
            return seen;
    return -1;
}

static bool has_stale_code(const struct call_path *path) {
    while (path && !path->code->is_stale)
        path = path->caller;
    return path;
}

/* Whether the outer calls of the loop are running a path's callers. No path with stale code may
 * fit, or `find` would be offered it without end. */
static bool fits_callers(const struct evidence *evidence, size_t number,
                         const struct call_path *path) {
    for (; path->caller; path = path->caller) {
        const struct call_path *caller = path->caller;
        if (caller->code->is_stale)
            return false;
        if (caller->anchor == path->anchor)
            continue;
        if (++number == evidence->loop_count) /* the native stack is cut */
            return caller->anchor > path->anchor && !has_stale_code(caller);
        const struct loop *loop = loop_at(evidence, number);
        if (!holds(evidence, number, caller->anchor) ||
            (loop && ((!caller->may_move && !has_word(loop, caller->address)) ||
                      instruction_in(evidence, loop, caller->code, path->call) < 0)))
            return false;
    }
    return true;
}

static uint64_t distance(uint64_t left, uint64_t right) {
    return left > right ? left - right : right - left;
}

struct found {
    struct call_path *path;
    long instruction;
    size_t loop;
    bool has_rival; /* another path fits as well */
};

/* The lower the better. */
static uint64_t rank_of(const struct evidence *evidence, const struct call_path *path) {
    /* The copy itself vouches for a frame that is alone in its call of the loop. */
    if (!path->seen_at)
        return path->caller && path->caller->seen_at && path->caller->anchor != path->anchor
                   ? NEVER / 2 + NEVER / 8
                   : NEVER;
    return distance(path->seen_at, evidence->snapshot->at) +
           (path_is_trusted(path) ? 0 : NEVER / 2);
}

static bool is_usable(const struct evidence *evidence, const struct code_copy *code) {
    return !code->is_stale &&
           evidence->snapshot->at + AT_ONCE_NS >= (code->is_successor ? code->learnt_at : 0);
}

static struct found best_path(const struct evidence *evidence, size_t number,
                              const struct code_copy *code) {
    const struct loop *loop = loop_at(evidence, number);
    uint64_t least = NEVER;
    struct found best = {.loop = number};
    size_t fitting = 0;
    for (struct call_path *path = code->paths; path; path = path->next) {
        uint64_t rank = rank_of(evidence, path);
        if (rank == NEVER || (rank >= least && fitting > 1) ||
            !holds(evidence, number, path->anchor))
            continue;
        if (!path->may_move && !has_word(loop, path->address)) {
            /* While a frame is cleared away, the loop has its caller's address already. */
            if (!path->caller || path->caller->anchor != path->anchor ||
                !has_word(loop, path->caller->address))
                continue;
            rank += NEVER / 4;
        }
        if (!is_usable(evidence, code) || !fits_callers(evidence, number, path))
            continue;
        fitting += rank < NEVER / 4;
        if (rank < least)
            best.path = path, least = rank;
    }
    best.has_rival = fitting != 1;
    return best;
}

static bool is_all_interpreter(const struct evidence *evidence, size_t up_to_loop) {
    for (size_t i = 0; i < evidence->loops[up_to_loop]; i++)
        if (evidence->trail->frames[i].object != evidence->file->object)
            return false;
    return !evidence->trail->frames[0].index; /* or it is in the kernel */
}

/* A slot may keep the pointer of the frame's caller, and win some of the first votes with it. The
 * native code that was sampled would then be joined to that caller. */
static bool is_unproven(const struct evidence *evidence, size_t number, size_t position) {
    return !number && position % FRAME_WORDS >= REGISTER_COUNT &&
           evidence->file->votes[position] < PROVING_VOTES && !is_all_interpreter(evidence, 0);
}

static struct found find_by_pointer(const struct evidence *evidence, size_t number) {
    const struct codes *codes = evidence->source->codes;
    const struct loop *loop = loop_at(evidence, number);
    const uint16_t *votes = evidence->file->votes;
    struct code_copy *likely = evidence->latest ? evidence->latest->code : NULL;
    for (size_t i = 0; loop && i < believed_count; i++) {
        uintptr_t word = is_unproven(evidence, number, believed[i]) ? 0 : loop->words[believed[i]];
        for (size_t j = codes->count + 1; word && j--;) {
            struct code_copy *code = j == codes->count ? likely : codes->items[j];
            long unit = code ? unit_of(code, word) : 0;
            struct found found = unit ? best_path(evidence, number, code) : (struct found){0};
            if (!found.path)
                continue;
            found.instruction =
                instruction_from(evidence, loop, believed[i], unit, found.path->instruction);
            found.has_rival |= 2 * votes[believed[i]] < votes[*believed];
            return found;
        }
    }
    return (struct found){0};
}

/* Around some calls the pointer is in a place of its own, which has few votes. */
static struct found find_in_latest(const struct evidence *evidence) {
    const struct loop *loop = loop_at(evidence, 0);
    struct call_path *path = evidence->latest;
    if (!path || !loop || best_path(evidence, 0, path->code).path != path)
        return (struct found){0};
    bool is_early = !believed_count || evidence->file->votes[*believed] < 2 * PROVING_VOTES;
    if (is_early && !is_all_interpreter(evidence, 0))
        return (struct found){0};
    long instruction = instruction_in(evidence, loop, path->code, path->instruction);
    return (struct found){instruction < 0 ? NULL : path, instruction, 0, true};
}

/* A path that the latest reading did not have may have code that has been freed since. */
static bool is_current(const struct evidence *evidence, const struct call_path *path) {
    static struct code_copy *codes[STACK_MAX_FRAMES];
    size_t count = 0;
    for (; path && path->seen_at != evidence->read_at; path = path->caller)
        codes[count++] = path->code;
    codes_check(evidence->source, codes, count);
    while (count--)
        if (codes[count]->is_stale)
            return false;
    return true;
}

static struct found find(const struct evidence *evidence, size_t number) {
    struct found found;
    do
        found = find_by_pointer(evidence, number);
    while (found.path && !is_current(evidence, found.path));
    return found.path || number ? found : find_in_latest(evidence);
}

/* Returns whether every call of the loop has got frames. */
static bool add_frames(const struct evidence *evidence, struct weft *weft, struct found found) {
    const struct python *python = evidence->source->python;
    size_t number = found.loop;
    long instruction = found.instruction;
    for (const struct call_path *path = found.path;; path = path->caller) {
        if (instruction >= 0)
            weft_add(weft, code_location(python, path->code, instruction),
                     frame_of(evidence, number)->index);
        if (!path->caller) {
            weft->is_cut |= path->is_cut;
            return number + 1 == evidence->loop_count;
        }
        instruction = path->call;
        if (path->caller->anchor == path->anchor)
            continue;
        if (++number == evidence->loop_count)
            return false;
        const struct loop *loop = loop_at(evidence, number);
        if (loop)
            instruction = instruction_in(evidence, loop, path->caller->code, instruction);
    }
}

static struct code_copy *code_at(const struct evidence *evidence, uintptr_t word) {
    const struct codes *codes = evidence->source->codes;
    for (size_t i = codes->count; i--;) {
        struct code_copy *code = codes->items[i];
        if (!unit_of(code, word))
            continue;
        codes_check(evidence->source, &code, 1);
        if (is_usable(evidence, code))
            return code;
    }
    return NULL;
}

/* The innermost frame of a loop that every reading has had, from before the sample until after. */
static struct call_path *lasting_path(const struct evidence *evidence, size_t number) {
    uint64_t at = evidence->snapshot->at;
    for (size_t i = evidence->paths->count; i--;) { /* a path comes after its callers */
        struct call_path *path = evidence->paths->items[i];
        if (path->held_since <= at && at <= path->seen_at &&
            path->seen_at - path->held_since >= LASTING_NS && holds(evidence, number, path->anchor))
            return path;
    }
    return NULL;
}

static void add_callers_in_loop(const struct python *python, struct weft *weft,
                                const struct call_path *path, uint32_t index) {
    for (; path->caller && path->caller->anchor == path->anchor; path = path->caller)
        if (path->call >= 0)
            weft_add(weft, code_location(python, path->caller->code, path->call), index);
}

/* Adds the frame that a loop's pointer is in, if its code is known. Returns a path that had that
 * frame at the same address, or NULL. */
static struct call_path *add_innermost(const struct evidence *evidence, struct weft *weft,
                                       size_t number) {
    const struct python *python = evidence->source->python;
    const struct loop *loop = loop_at(evidence, number);
    const struct loop *outer =
        number + 1 < evidence->loop_count ? loop_at(evidence, number + 1) : NULL;
    const uint16_t *votes = evidence->file->votes;
    for (size_t i = 0; loop && i < believed_count && 2 * votes[believed[i]] >= votes[*believed];
         i++) {
        uintptr_t word = loop->words[believed[i]];
        if (!number && outer && has_word(outer, word)) /* its prologue has not replaced that yet */
            continue;
        struct code_copy *code =
            is_unproven(evidence, number, believed[i]) ? NULL : code_at(evidence, word);
        struct call_path *best = NULL;
        for (struct call_path *path = code ? code->paths : NULL; path; path = path->next)
            if (path->seen_at && (python->minor == 10 || has_word(loop, path->address)) &&
                (!best || rank_of(evidence, path) < rank_of(evidence, best)))
                best = path;
        /* Code that was first met after the sample may have taken the place of the sample's. */
        if (!code || (!best && code->learnt_at > evidence->snapshot->at + AT_ONCE_NS))
            continue;
        long instruction = instruction_from(evidence, loop, believed[i], unit_of(code, word), -1);
        weft_add(weft, code_location(python, code, instruction), frame_of(evidence, number)->index);
        /* A generator that was seen in another call of the loop says nothing of this one's frames.
         */
        if (best && best->may_move && python->minor > 10 && !holds(evidence, number, best->anchor))
            return NULL;
        return best && is_current(evidence, best) ? best : NULL;
    }
    return NULL;
}

/* No chain has been seen that fits this call of the loop, but both ends of its frames may be known.
 */
static void add_unmatched(const struct evidence *evidence, struct weft *weft, size_t number) {
    uint32_t index = frame_of(evidence, number)->index;
    const struct call_path *path = add_innermost(evidence, weft, number);
    if (!path) {
        weft_add_unread(weft, index);
        path = lasting_path(evidence, number);
        const struct loop *loop = loop_at(evidence, number);
        /* Its line may have changed in between. If it is the innermost, it has been added. */
        if (path && path->instruction >= 0 &&
            (!loop || instruction_in(evidence, loop, path->code, -1) < 0))
            weft_add(weft, code_location(evidence->source->python, path->code, -1), index);
    }
    if (path)
        add_callers_in_loop(evidence->source->python, weft, path, index);
}

/* A loop that is being entered or left has no instruction. It runs what the outer one calls there.
 */
static struct found find_callee(const struct evidence *evidence, struct found outer) {
    struct call_path *best = NULL;
    uint64_t least = NEVER;
    for (struct call_path *path = outer.path->callees; path; path = path->sibling)
        if (rank_of(evidence, path) < least && holds(evidence, 0, path->anchor) &&
            is_near(outer.instruction, path->call) && is_usable(evidence, path->code))
            best = path, least = rank_of(evidence, path);
    return best && is_current(evidence, best) ? (struct found){best, best->instruction, 0, true}
                                              : outer;
}

/* The latest reading is as fair a sample as this one. So it may stand in, if there is no native
 * frame but the interpreter's that it could be wrongly joined to. */
static bool stand_in(const struct evidence *evidence, struct weft *weft, size_t unread,
                     const struct call_path *outer) {
    const struct python *python = evidence->source->python;
    const struct call_path *path = evidence->latest;
    size_t number = 0;
    if (!path || distance(evidence->read_at, evidence->snapshot->at) > AT_ONCE_NS ||
        !is_all_interpreter(evidence, MIN(unread, evidence->loop_count - 1)))
        return false;
    const struct call_path *shared = path;
    while (shared && shared != outer)
        shared = shared->caller;
    if (shared != outer)
        return false;
    for (long instruction = path->instruction; path;
         instruction = path->call, path = path->caller) {
        while (number + 1 < evidence->loop_count &&
               path->anchor >= frame_of(evidence, number)[1].sp)
            number++;
        if (instruction >= 0)
            weft_add(weft, code_location(python, path->code, instruction),
                     frame_of(evidence, number)->index);
        weft->is_cut |= path->is_cut;
    }
    return true;
}

/* Where the copy ends too soon to tell anything, the anchors are all that can be compared. */
static struct found find_by_anchors(const struct evidence *evidence) {
    struct call_path *path = evidence->latest;
    bool fits = path && !loop_at(evidence, 0) && holds(evidence, 0, path->anchor) &&
                distance(evidence->read_at, evidence->snapshot->at) <= CLOSE_NS &&
                fits_callers(evidence, 0, path);
    return fits ? (struct found){path, path->instruction, 0, true} : (struct found){0};
}

static bool is_certain(const struct evidence *evidence, struct found found) {
    uint64_t apart = distance(found.path->seen_at, evidence->snapshot->at);
    /* Code that was first met after the sample may have taken the place of the sample's. */
    for (const struct call_path *path = found.path; path; path = path->caller)
        if (path->code->learnt_at > evidence->snapshot->at)
            return false;
    return loop_at(evidence, 0) && apart <= (found.has_rival ? AT_ONCE_NS : RECENT_NS);
}

enum match match_sample(const struct evidence *evidence, struct stack *stack) {
    static struct weft weft;
    weft_begin(&weft);
    loops_filled = 0;
    if (distance(evidence->read_at, evidence->snapshot->at) <= CLOSE_NS || !believed_count)
        vote(evidence);
    choose_believed(evidence->file);
    struct found found = find_by_anchors(evidence);
    size_t unread = 0;
    while (!found.path && unread < MIN(evidence->loop_count, UNMATCHED_LOOPS))
        unread += !(found = find(evidence, unread)).path;
    bool is_checked = !unread && is_certain(evidence, found);
    enum match match = unread || found.has_rival ? MATCH_WEAK : MATCH_SOLE;
    if (unread == 1 && found.path && is_all_interpreter(evidence, 0) &&
        !(unread = (found = find_callee(evidence, found)).loop))
        match = MATCH_SOLE; /* no reading would do better */
    if (!unread || !stand_in(evidence, &weft, unread, found.path)) {
        /* What lies beyond the copy would not keep. */
        if (unread && evidence->snapshot->may_wait && stack->ending == ENDING_ROOT)
            return MATCH_LATER;
        for (size_t i = 0; i < unread; i++)
            add_unmatched(evidence, &weft, i);
        if (!found.path && unread < evidence->loop_count)
            weft_add_unread(&weft, frame_of(evidence, unread)->index);
        is_checked &= found.path && add_frames(evidence, &weft, found);
    }
    if (!is_checked)
        stack_doubt(stack);
    weave(stack, &weft);
    return match;
}
