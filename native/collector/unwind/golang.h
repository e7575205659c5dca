/* Finds the tables of a Go program in its file. */
#pragma once

#include "elf_file.h"
#include "go_tables.h"

/* They count by link-time addresses. */
void go_tables_init(struct go_tables *tables, const struct elf_file *file);
