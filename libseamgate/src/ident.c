#include "base.h"

#include <errno.h>
#include <sys/random.h>

struct id id_new(void) {
	struct id id = {0};
	while (getrandom(id.bytes, sizeof id.bytes, 0) < 0 && errno == EINTR) {
	}
	return id;
}

void id_text(struct id id, char to[ID_TEXT_BYTES]) {
	for (size_t i = 0; i < sizeof id.bytes; i++)
		text_format(to + 2 * i, 3, "%02x", id.bytes[i]);
}

// Returns how many bytes at the start may be in a name.
static size_t name_span(struct slice text) {
	size_t at = 0;
	for (; at < text.size; at++) {
		uint8_t c = text.at[at];
		bool alphanumeric = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
		if (!alphanumeric && c != '-' && c != '_' && c != '.')
			break;
	}
	return at;
}

bool name_parse(char to[NAME_BYTES], struct slice from) {
	to[0] = '\0';
	if (from.size == 0 || from.size >= NAME_BYTES || name_span(from) < from.size)
		return false;
	memcpy(to, from.at, from.size);
	to[from.size] = '\0';
	return true;
}

bool name_check(char to[NAME_BYTES], struct slice from, const char *what, char why[TEXT_BYTES]) {
	if (name_parse(to, from))
		return true;
	if (from.size == 0) {
		text_format(why, TEXT_BYTES, "the %s name is empty", what);
	} else if (from.size >= NAME_BYTES) {
		text_format(why, TEXT_BYTES, "the %s name has %zu bytes: use at most %d", what, from.size, NAME_BYTES - 1);
	} else {
		char name[3 * NAME_BYTES], bad[4];
		text_printable(name, sizeof name, from);
		text_printable(bad, sizeof bad, (struct slice){from.at + name_span(from), 1});
		text_format(why, TEXT_BYTES, "the %s name \"%s\" holds '%s': use letters, digits, '-', '_' and '.'", what, name,
		            bad);
	}
	return false;
}

static struct slice trim(struct slice text) {
	while (text.size > 0 && text.at[0] == ' ')
		text = (struct slice){text.at + 1, text.size - 1};
	while (text.size > 0 && text.at[text.size - 1] == ' ')
		text.size--;
	return text;
}

static bool parse_nodes(struct nodes *nodes, const char *text, char why[TEXT_BYTES]) {
	size_t count = 1;
	for (const char *at = text; *at; at++)
		count += *at == ',';
	if (count > MAX_NODES) {
		text_format(why, TEXT_BYTES, "it names %zu nodes: use at most %d, or *", count, MAX_NODES);
		return false;
	}
	for (; nodes->count < count; nodes->count++) {
		struct slice part = {(const uint8_t *)text, strcspn(text, ",")};
		char *name = nodes->names[nodes->count];
		if (!name_check(name, count > 1 ? trim(part) : part, "node", why))
			return false;
		for (size_t i = 0; i < nodes->count; i++) {
			if (strcmp(nodes->names[i], name) == 0) {
				text_format(why, TEXT_BYTES, "it names node %s twice", name);
				return false;
			}
		}
		text += part.size + 1;
	}
	return true;
}

bool target_parse(struct target *target, const char *text, char why[TEXT_BYTES]) {
	size_t at = strcspn(text, "@");
	char cause[TEXT_BYTES];
	target->nodes.count = 0;
	target->any = strcmp(text + at, "@*") == 0;
	if (name_check(target->service, (struct slice){(const uint8_t *)text, at}, "service", cause) &&
	    (!text[at] || target->any || parse_nodes(&target->nodes, text + at + 1, cause)))
		return true;
	char shown[512];
	text_printable(shown, sizeof shown, slice_of(text));
	text_format(why, TEXT_BYTES, "target \"%s\" is not SERVICE or SERVICE@NODE, where NODE may be a list or *: %s",
	            shown, cause);
	return false;
}

void target_text(const struct target *target, char to[TARGET_TEXT_BYTES]) {
	char *end = stpcpy(stpcpy(to, target->service), target->any ? "@*" : "");
	for (size_t i = 0; i < target->nodes.count; i++)
		end = stpcpy(stpcpy(end, i ? "," : "@"), target->nodes.names[i]);
}
