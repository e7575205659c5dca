/* The layout of the agent's table of live blocks, which agent/heap/blocks.h explains. The collector
 * reads it too, to learn which block a lock is in. */
#pragma once

#define WIDE_ADDRESS_BITS 48
#define REGION_BITS 20
#define REGION_BYTES (1u << REGION_BITS)
#define ZONE_BITS 32
#define SPAN_BITS (REGION_BITS - 6)

/* Blocks under 128 bytes have a slot of one word, in the level for their alignment. */
#define SMALL_BITS 7
#define SMALL_LEVELS 3
/* The rest have two words, in the level for their size. The last holds one block to a region. */
#define LEVELS 10
#define HUGE_LEVEL (LEVELS - 1)

/* A slot's first word is its tag: site, mark, and the low bits of the size. 0 is no block. The
 * second holds the rest of the size, above the block's offset in the slot's span of addresses. Its
 * top bit is for blocks_doubt.
 *
 * A free leaves the slot as it is but for the tag's top bit, which makes it a tombstone. One
 * without a site stands for a block that was never recorded. */
#define FREED (1u << 31)
#define DOUBTED (1u << 31)
#define MARK_SHIFT SMALL_BITS
#define MARK_MASK (3u << MARK_SHIFT)
#define SITE_SHIFT (MARK_SHIFT + 2)
#define SMALL_MASK ((1u << SMALL_BITS) - 1)

/* Log 2 of the address bytes that one slot stands for. Sizes grow fourfold from level to level,
 * which keeps a dense heap near 32 bytes of table for a block of any size. */
#define SLOT_BITS {4, 3, 0, 7, 9, 11, 13, 15, 17, REGION_BITS}

/* A region's record has a pointer for each level at this offset, and then its huge block's size. */
#define REGION_RECORD_BYTES 128
#define REGION_LEVELS_OFFSET 16
