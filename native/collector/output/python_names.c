#include "python_names.h"

#include <string.h>

#include "binaries.h"
#include "trace.h"

static const char *const problem_names[] = {
#define X(name, text) text,
    PYTHON_PROBLEMS(X)
#undef X
};

static void send_twice(void) {
    event_send(STREAM_HEAP);
    event_send(STREAM_SPARE);
}

uint32_t python_function_id(const char *file, const char *name, int32_t first_line) {
    static struct id_map ids;
    static uint32_t count;
    uint64_t key = hash_bytes(first_line + 1ull, file, strlen(file) + 1);
    uint32_t *id = id_map_slot(&ids, hash_bytes(key, name, strlen(name)) | 1);
    if (!*id) {
        event_begin(EVENT_python_function);
        PUT(uint32_t, *id = ++count);
        put_string(file);
        put_string(name);
        PUT(int32_t, first_line);
        send_twice();
    }
    return *id;
}

uint32_t python_location(uint32_t function, uint32_t line) {
    static uint32_t binary;
    binary = binary ? binary : binary_add_special("[python]", "");
    return location_id(binary, (uint64_t)function << 32 | line);
}

void python_tell_interpreter(uint32_t binary, uint32_t version, enum python_problem problem) {
    static struct id_map told;
    uint32_t *is_told = id_map_slot(&told, (uint64_t)binary << 8 | (problem + 1));
    if (*is_told)
        return;
    *is_told = true;
    event_begin(EVENT_python_interpreter);
    PUT(uint32_t, binary);
    PUT(uint32_t, version);
    put_string(problem_names[problem]);
    send_twice();
}
