#include "base.h"

bool queue_reserve(struct queue *queue, size_t size) {
	if (size <= queue->capacity - queue->size)
		return true;
	size_t capacity = MAX(queue->capacity, 4 * KIB);
	while (capacity - queue->size < size)
		capacity *= 2;
	uint8_t *bytes = pool_get(queue->pool, capacity);
	if (!bytes)
		return false;
	for (size_t at = 0; at < queue->size;) {
		struct slice piece = queue_peek(queue, at);
		memcpy(bytes + at, piece.at, piece.size);
		at += piece.size;
	}
	pool_put(queue->pool, queue->bytes);
	*queue = (struct queue){queue->pool, bytes, capacity, 0, queue->size};
	return true;
}

bool queue_append(struct queue *queue, const void *bytes, size_t size) {
	if (size == 0)
		return true;
	if (!queue_reserve(queue, size))
		return false;
	size_t tail = (queue->head + queue->size) & (queue->capacity - 1);
	size_t first = MIN(size, queue->capacity - tail);
	memcpy(queue->bytes + tail, bytes, first);
	if (first < size)
		memcpy(queue->bytes, (const uint8_t *)bytes + first, size - first);
	queue->size += size;
	return true;
}

struct slice queue_peek(const struct queue *queue, size_t offset) {
	if (offset >= queue->size)
		return slice_of("");
	size_t at = (queue->head + offset) & (queue->capacity - 1);
	return (struct slice){queue->bytes + at, MIN(queue->size - offset, queue->capacity - at)};
}

void queue_drop(struct queue *queue, size_t size) {
	queue->size -= size;
	queue->head = queue->size ? (queue->head + size) & (queue->capacity - 1) : 0;
}

void queue_free(struct queue *queue) {
	pool_put(queue->pool, queue->bytes);
	*queue = (struct queue){.pool = queue->pool};
}
