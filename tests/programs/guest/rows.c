/* Runs the ARM frame reader here, on a file's loaded image. Takes its name, the index's address and
 * size, and the entry. For each "PC INTERRUPTED" that it reads, it prints the CFA's register and
 * offset, and the offsets of r7, r11 and lr, or 0 for those that are not saved. */
#include <stdio.h>
#include <stdlib.h>

#include "ehabi.h"

static uint16_t halfwords[8 << 20];
static size_t count;

static bool read_halfword(struct ehabi_image *image, uint32_t address, uint16_t *halfword) {
    (void)image;
    return address / 2 < count && (*halfword = halfwords[address / 2], true);
}

static int offset(const struct cfi_row *row, int reg) {
    struct cfi_rule rule = row->state.registers[reg];
    return rule.how == CFI_AT_OFFSET ? rule.value : 0;
}

int main(int argc, char **argv) {
    if (argc != 5)
        return 2;
    count = fread(halfwords, 2, COUNT_OF(halfwords), fopen(argv[1], "r"));
    struct ehabi_image image = {read_halfword, atoi(argv[2]), atoi(argv[3]), atoi(argv[4]), true};
    struct cfi_row row;
    for (unsigned pc, interrupted; scanf("%u %u", &pc, &interrupted) == 2;) {
        if (ehabi_find(&image, pc, interrupted, &row) != CFI_FOUND)
            puts("none");
        else if (row.state.registers[REGISTER_RA].how == CFI_UNDEFINED)
            puts("root");
        else
            printf("%d %d %d %d %d\n", row.state.cfa.value, row.state.cfa_offset, offset(&row, 7),
                   offset(&row, 11), offset(&row, 14));
    }
    return 0;
}
