/* Loses blocks, and has a table of constants so dense that one falls within each. */
#include "heap/common.h"

/* The function's address makes the loader write to the table. */
#define ONE {getpid, __COUNTER__ * 0x10000ul + 0x801},
#define ROW ONE ONE ONE ONE ONE ONE ONE ONE
#define PAGE ROW ROW ROW ROW ROW ROW ROW ROW
#define PART PAGE PAGE PAGE PAGE PAGE PAGE PAGE PAGE
#define MANY PART PART PART PART PART PART PART PART

static const struct {
    pid_t (*function)(void);
    uintptr_t number;
} table[] = {MANY MANY MANY MANY MANY};

int main(void) {
    use((void *)table);
    CHECK((uintptr_t)sbrk(0) + (1 << 20) < sizeof table / sizeof *table * 0x10000);
    for (int i = 0; i < 8; i++)
        lose(100000);
    scrub();
}
