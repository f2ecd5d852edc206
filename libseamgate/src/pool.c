#include "base.h"

#include <stdlib.h>

struct block {
	_Alignas(max_align_t) struct block *next;
	size_t class;
};

// There are four classes for each power of two, from 64 bytes up.
static size_t class_bytes(size_t class) { return (4 + class % 4) << (class / 4 + 4); }

static size_t class_of(size_t size) {
	if (size <= 64)
		return 0;
	size_t shift = (size_t)(61 - __builtin_clzll(size - 1));
	return 4 * (shift - 4) + ((size - 1) >> shift) - 3;
}

void *pool_get(struct pool *pool, size_t size) {
	size_t class = class_of(size);
	if (class >= POOL_CLASSES)
		return NULL;
	struct block *block = pool->spare[class].first;
	if (block) {
		pool->spare[class].first = block->next;
		pool->spare[class].count--;
		pool->spare[class].least = MIN(pool->spare[class].least, pool->spare[class].count);
		pool->spare_count--;
		return block + 1;
	}
	if (!(block = malloc(sizeof *block + class_bytes(class))))
		return NULL;
	block->class = class;
	return block + 1;
}

void pool_put(struct pool *pool, void *bytes) {
	if (!bytes)
		return;
	struct block *block = (struct block *)bytes - 1;
#ifdef POOL_KEEPS_NOTHING // so that a sanitizer sees each use of a block that was given back
	(void)pool;
	free(block);
#else
	block->next = pool->spare[block->class].first;
	pool->spare[block->class].first = block;
	pool->spare[block->class].count++;
	pool->spare_count++;
#endif
}

void pool_trim(struct pool *pool) {
	for (size_t class = 0; class < POOL_CLASSES; class ++) {
		for (size_t unused = pool->spare[class].least; unused > 0; unused--) {
			struct block *block = pool->spare[class].first;
			pool->spare[class].first = block->next;
			pool->spare[class].count--;
			pool->spare_count--;
			free(block);
		}
		pool->spare[class].least = pool->spare[class].count;
	}
}

void pool_free(struct pool *pool) {
	// The first finds every block unused, and the second frees it.
	pool_trim(pool);
	pool_trim(pool);
}
