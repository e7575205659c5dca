#include "interpreter.h"

#include "base/arena.h"
#include "base/deep.h"
#include "image/channel.h"
#include "image/image.h"
#include "probing.h"

#define WATCH_BITS (1u << 18)

typedef void destructor(uintptr_t object);

uint32_t interpreter_code_generation;
bool interpreter_has_ended;
static struct interpreter *known;
static destructor *real_code_destructor;
static uint32_t *watched; /* a bit for each hash of an address */

static uint32_t watch_index(uintptr_t code) {
    return hash_step(0, code) % WATCH_BITS;
}

void interpreter_watch_code(uintptr_t code) {
    uint32_t index = watch_index(code);
    __atomic_fetch_or(&watched[index / 32], 1u << index % 32, __ATOMIC_SEQ_CST);
}

/* Other code may share the bit. It is watched again, since the new generation knows none. */
static void destroy_code(uintptr_t code) {
    uint32_t index = watch_index(code), bit = 1u << index % 32;
    if (PEEK(watched[index / 32]) & bit) {
        __atomic_fetch_and(&watched[index / 32], ~bit, __ATOMIC_SEQ_CST);
        FETCH_ADD(interpreter_code_generation, 1);
    }
    const struct interpreter *interpreter = LOAD(known);
    if (interpreter && !interpreter->problem && unlikely(interpreter_finalizer(interpreter)))
        POKE(interpreter_has_ended, true);
    real_code_destructor(code);
}

/* tp_dealloc, which follows a size, a name and two more sizes. */
static destructor **code_destructor_of(const struct python *python) {
    return (destructor **)(python->code_type + python->layout.object_bytes) + 4;
}

/* Where another tool has wrapped the hook, which then outlasts a detach. */
static destructor **still_hooked;

static void hook_code_destructor(const struct python *python) {
    destructor **place = code_destructor_of(python), *found = LOAD(*place);
    if (found != destroy_code && place != still_hooked) {
        STORE(real_code_destructor, found);
        STORE(*place, destroy_code);
    }
    FETCH_ADD(interpreter_code_generation, 1);
}

static uintptr_t symbol_in(const struct link_map *object, const char *name) {
    struct definition definition = {object, object_lookup(object, name)};
    return definition.symbol ? (uintptr_t)definition_address(definition) : 0;
}

/* An executable has its own copy of each variable that it takes from a library. */
static uintptr_t look_up(const char *name, void *object) {
    uintptr_t own = symbol_in(object, name), copy = own ? symbol_in(object_first(), name) : 0;
    return copy ? copy : own;
}

uintptr_t interpreter_symbol(const struct interpreter *interpreter, const char *name) {
    return symbol_in(interpreter->module->object, name);
}

static bool was_there_at_start(const struct link_map *wanted) {
    const struct link_map *object = object_first();
    while (object && object != wanted)
        object = object_next(object);
    return object;
}

static void find_states(struct interpreter *interpreter) {
    const char *running = interpreter->python.minor < 12 ? "_PyThreadState_UncheckedGet"
                                                         : "_PyThreadState_GetCurrent";
    interpreter->running_state = (void *)interpreter_symbol(interpreter, running);
    interpreter->own_state =
        (void *)interpreter_symbol(interpreter, "PyGILState_GetThisThreadState");
    interpreter->may_allocate_storage =
        interpreter->python.minor >= 15 && !was_there_at_start(interpreter->module->object);
    if (!interpreter->running_state || !interpreter->own_state)
        interpreter->problem = PYTHON_BUILD;
}

/* Of two threads that come at once, one leaves its work unused. */
static void describe(void *earlier) {
    uint32_t load = LOAD(modules_interpreter_loads);
    const struct module *module = LOAD(modules_interpreter);
    const struct link_map *object = modules_object(module->id);
    if (!LOAD(watched))
        (void)SWAP_IF(watched, NULL, arena_take(WATCH_BITS / 8));
    struct interpreter *fresh = object && watched ? arena_take(sizeof *fresh) : NULL;
    if (!fresh)
        return;
    struct probing probing;
    probing_init(&probing);
    fresh->module = module;
    fresh->load = load;
    fresh->problem = python_describe(&fresh->python, &probing.memory, look_up, (void *)object);
    if (!fresh->problem)
        find_states(fresh);
    if (!fresh->problem)
        hook_code_destructor(&fresh->python);
    if (SWAP_IF(known, earlier, fresh))
        POKE(image->has_told_of_python, false);
}

void interpreter_tell(const struct interpreter *interpreter, enum python_problem problem) {
    struct interpreter_record *record = channel_claim(sizeof *record, NULL);
    if (!record)
        return;
    record->version = interpreter->python.version;
    record->module = interpreter->module->id;
    record->problem = problem;
    channel_commit(&record->header, RECORD_INTERPRETER);
}

const struct interpreter *interpreter_get(void) {
    const struct module *module = LOAD(modules_interpreter);
    if (!module || !LOAD(module->object))
        return NULL;
    struct interpreter *interpreter = LOAD(known);
    if (unlikely(!interpreter || interpreter->load != PEEK(modules_interpreter_loads))) {
        deep_call(describe, interpreter);
        interpreter = LOAD(known);
        if (!interpreter || interpreter->load != PEEK(modules_interpreter_loads))
            return NULL;
    }
    if (unlikely(!PEEK(image->has_told_of_python))) {
        POKE(image->has_told_of_python, true);
        interpreter_tell(interpreter, interpreter->problem);
    }
    return interpreter;
}

const struct interpreter *interpreter_seek(void) {
    for (const struct link_map *object = object_first(); object && !interpreter_get();
         object = object->l_next)
        if (object_lookup(object, PYTHON_MARK))
            module_at(symbol_in(object, PYTHON_MARK));
    return interpreter_get();
}

void interpreter_leave(void) {
    if (known && !known->problem && known->load == modules_interpreter_loads &&
        known->module->object) {
        destructor **place = code_destructor_of(&known->python);
        (void)SWAP_IF(*place, destroy_code, real_code_destructor);
        still_hooked = LOAD(*place) == real_code_destructor ? NULL : place;
    }
}
