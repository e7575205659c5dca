#include "doorway.h"

#include "arch/stubs.h"
#include "base/sys.h"

#define STACK_BYTES (96u << 10)
#define FIRST_ROOM_BYTES (128u << 10)

EXPORT struct door forktail_door;

void door_init(void) {
    static _Alignas(64) char stack[STACK_BYTES] SPARSE;
    static uint64_t first_room[FIRST_ROOM_BYTES / sizeof(uint64_t)] SPARSE;
    forktail_door.room = (uintptr_t)first_room;
    forktail_door.room_bytes = sizeof first_room;
    forktail_door.stack_begin = (uintptr_t)stack;
    forktail_door.stack_end = (uintptr_t)stack + sizeof stack;
    STORE(forktail_door.entry, (uintptr_t)arch_door_entry);
}
