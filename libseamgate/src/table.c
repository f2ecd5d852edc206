#include "base.h"

#include <stdlib.h>

static struct entry **bucket_of(struct table *table, uint64_t key) {
	if (!table->buckets)
		return &table->only;
	return &table->buckets[(key * UINT64_C(0x9e3779b97f4a7c15) >> 32) & table->mask];
}

static void link_entry(struct table *table, struct entry *entry) {
	struct entry **bucket = bucket_of(table, entry->key);
	entry->next = *bucket;
	*bucket = entry;
}

// Without memory the chains only get longer.
static void grow(struct table *table) {
	struct table old = *table;
	size_t count = 4 * (old.mask + 1);
	struct entry **buckets = calloc(count, sizeof(struct entry *));
	if (!buckets)
		return;
	*table = (struct table){.buckets = buckets, .mask = count - 1, .count = old.count};
	for (size_t i = 0; i <= old.mask; i++) {
		for (struct entry *entry = old.buckets ? old.buckets[i] : old.only, *next; entry; entry = next) {
			next = entry->next;
			link_entry(table, entry);
		}
	}
	free(old.buckets);
}

void table_add(struct table *table, struct entry *entry, uint64_t key) {
	if (table->count++ > table->mask)
		grow(table);
	entry->key = key;
	link_entry(table, entry);
}

void table_remove(struct table *table, struct entry *entry) {
	for (struct entry **at = bucket_of(table, entry->key); *at; at = &(*at)->next) {
		if (*at == entry) {
			*at = entry->next;
			table->count--;
			return;
		}
	}
}

struct entry *table_find(struct table *table, uint64_t key, const struct entry *after) {
	struct entry *entry = after ? after->next : *bucket_of(table, key);
	while (entry && entry->key != key)
		entry = entry->next;
	return entry;
}

void table_free(struct table *table) {
	free(table->buckets);
	*table = (struct table){0};
}

uint64_t hash_text(const char *text) {
	uint64_t hash = UINT64_C(0xcbf29ce484222325);
	for (; *text; text++)
		hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
	return hash;
}
