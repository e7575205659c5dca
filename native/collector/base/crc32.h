/* zlib's CRC-32, so that readers need no code of ours to check it. */
#pragma once

#include "compiler.h"

uint32_t crc32_update(uint32_t crc, const void *bytes, size_t size);
