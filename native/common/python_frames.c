/* Thread states, and their chains of frames. */
#include "python.h"

#define LONGEST_FRAME 128
#define STATE_BYTES 512 /* more than a thread state has, up to 3.11 */
/* These end a walk of what has been torn into a ring. */
#define MOST_THREADS 65536
#define MOST_STEPS (1u << 20)

/* From OWNED_BY_LOOP up, a frame is no call. It lies in the native frame of a call of the loop. */
enum { OWNED_BY_GENERATOR = 1, OWNED_BY_LOOP = 3 };
#define REFERENCE_TAGS 3

void python_each_thread(const struct python *python, struct python_memory *memory,
                        bool (*visit)(uintptr_t state, void *context), void *context) {
    const struct python_layout *layout = &python->layout;
    uintptr_t interpreter = python_word(memory, python->runtime + layout->runtime_interpreters);
    for (size_t steps = 0; interpreter && steps++ < MOST_THREADS;
         interpreter = python_word(memory, interpreter + layout->interpreter_next))
        for (uintptr_t state = python_word(memory, interpreter + layout->interpreter_threads);
             state && steps++ < MOST_THREADS;
             state = python_word(memory, state + layout->thread_next))
            if (!visit(state, context))
                return;
}

static bool read_if(struct python_memory *memory, uintptr_t base, size_t offset, uintptr_t *word) {
    return !offset || memory->read(memory, base + offset, word, sizeof *word);
}

bool python_read_top(const struct python *python, struct python_memory *memory, uintptr_t state,
                     struct python_top *top) {
    const struct python_layout *layout = &python->layout;
    *top = (struct python_top){.state = state};
    if (!read_if(memory, state, layout->thread_cframe, &top->cframe) ||
        !read_if(memory, state, layout->thread_base, &top->base) ||
        !read_if(memory, state, layout->thread_frame, &top->frame))
        return false;
    if (!layout->thread_frame &&
        !memory->read(memory, top->cframe + layout->cframe_frame, &top->frame, sizeof top->frame))
        return false;
    top->frame = top->frame == top->base ? 0 : top->frame;
    return true;
}

/* Before 3.12, the calls of the loop have a chain of their own. Its last link is part of the
 * thread's state, and 3.10 leaves that one uninitialised. */
struct loops {
    uintptr_t state, current, outer;
    uintptr_t outer_frame; /* the innermost that `outer` runs; not known in 3.10 */
    bool is_outermost;
};

static void enter_loop(const struct python *python, struct python_memory *memory,
                       struct loops *loops, uintptr_t cframe) {
    const struct python_layout *layout = &python->layout;
    uintptr_t state = loops->state;
    uintptr_t outer = cframe - state < STATE_BYTES
                          ? state
                          : python_word(memory, cframe + layout->cframe_previous);
    bool is_outermost = outer - state < STATE_BYTES;
    *loops = (struct loops){state, cframe, is_outermost ? 0 : outer, 0, is_outermost};
    if (loops->outer && layout->cframe_frame)
        loops->outer_frame = python_word(memory, outer + layout->cframe_frame);
}

/* A generator that yields while it is read loses its link to its caller, so that the frames end
 * before the loops do. The one record that has no frames is that with which a greenlet starts. */
static bool have_ended(const struct python *python, struct python_memory *memory,
                       struct loops loops) {
    if (loops.outer && !loops.outer_frame)
        enter_loop(python, memory, &loops, loops.outer);
    return loops.is_outermost;
}

#define FIELD(type, bytes, offset) (*(const type *)((const char *)(bytes) + (offset)))

static struct python_frame decode(const struct python *python, const void *bytes) {
    const struct python_layout *layout = &python->layout;
    uintptr_t code = FIELD(uintptr_t, bytes, layout->frame_code) & ~(uintptr_t)REFERENCE_TAGS;
    if (python->minor == 10)
        return (struct python_frame){code, .place = FIELD(int, bytes, layout->frame_place)};
    return (struct python_frame){
        code,
        .place = FIELD(uintptr_t, bytes, layout->frame_place),
        .copy = layout->frame_copy ? FIELD(uint32_t, bytes, layout->frame_copy) : 0,
        .is_generator = FIELD(uint8_t, bytes, layout->frame_owner) == OWNED_BY_GENERATOR,
    };
}

size_t python_read_frames(const struct python *python, struct python_memory *memory,
                          struct python_top top, struct python_frame *frames, size_t room,
                          enum python_end *end) {
    const struct python_layout *layout = &python->layout;
    union {
        uintptr_t words[LONGEST_FRAME / sizeof(uintptr_t)];
        uint32_t halves[LONGEST_FRAME / sizeof(uint32_t)];
    } copy;
    struct loops loops = {.state = top.state};
    size_t count = 0, anchored = 0, steps = 0;
    *end = PYTHON_WHOLE;
    if (top.frame && python->minor < 12)
        enter_loop(python, memory, &loops, top.cframe);
    const void *frame = &copy;
    for (uintptr_t at = top.frame; at && at != top.base;
         at = FIELD(uintptr_t, frame, layout->frame_previous)) {
        frame = memory->has_sound_frames ? (const void *)at : frame;
        if (at % sizeof at || steps++ == MOST_STEPS || layout->frame_bytes > sizeof copy ||
            (frame == &copy && !memory->read(memory, at, &copy, layout->frame_bytes))) {
            *end = PYTHON_TORN;
            break;
        }
        if (python->minor >= 12 && FIELD(uint8_t, frame, layout->frame_owner) >= OWNED_BY_LOOP) {
            while (anchored < count)
                frames[anchored++].anchor = at;
        } else if (count == room) {
            *end = PYTHON_CUT;
        } else {
            if (loops.outer && (python->minor == 10 ? count : at == loops.outer_frame))
                enter_loop(python, memory, &loops, loops.outer);
            frames[count] = decode(python, frame);
            frames[count].address = at;
            frames[count++].anchor = loops.current;
            anchored = loops.current ? count : anchored;
        }
        if (*end == PYTHON_CUT && anchored == count)
            break;
    }
    if (anchored < count ||
        (*end == PYTHON_WHOLE && loops.current && !have_ended(python, memory, loops)))
        *end = PYTHON_TORN;
    return anchored;
}
