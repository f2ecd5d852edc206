#include "channel.h"

enum { TAG_CODE = 1, TAG_TEXT, TAG_GONE, TAG_CAUSE, TAG_MISSED };

struct reason reason_of(uint64_t code, const char *text) {
	struct reason reason = {.code = code};
	COPY(reason.text, text);
	return reason;
}

void reason_encode(const struct reason *reason, struct builder *out) {
	put_number(out, TAG_CODE, reason->code);
	put_text(out, TAG_TEXT, reason->text);
	put_number(out, TAG_GONE, reason->gone);
	put_number(out, TAG_CAUSE, reason->cause);
	put_number(out, TAG_MISSED, reason->missed);
}

void reason_parse(struct reason *reason, struct slice list) {
	*reason = (struct reason){0};
	for (struct fields f = {.rest = list}; fields_next(&f);) {
		switch (f.tag) {
		case TAG_CODE: reason->code = field_number(&f); break;
		case TAG_TEXT: text_printable(reason->text, sizeof reason->text, f.value); break;
		case TAG_GONE: reason->gone = field_number(&f); break;
		case TAG_CAUSE: reason->cause = field_number(&f); break;
		case TAG_MISSED: reason->missed = field_number(&f); break;
		default: break;
		}
	}
}
