/* The frames of a Go program that has called C. Safe anywhere. */
#pragma once

#include "go_tables.h"
#include "rules.h"

struct link_map;

/* Leaves `tables` alone unless it is such a program or library. */
void go_frames_init(struct go_tables *tables, const struct link_map *object);

/* For the call of C itself, the rule's kind becomes RULE_TO_GOROUTINE, and the row counts from the
 * goroutine's stack pointer. */
enum cfi_result go_frames_find(const struct go_tables *tables, uintptr_t pc, bool interrupted,
                               struct cfi_row *row, struct rule *rule);
