#include "base.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void text_format(char *to, size_t capacity, const char *format, ...) {
	va_list args;
	va_start(args, format);
	(void)vsnprintf(to, capacity, format, args);
	va_end(args);
}

void text_append(char *to, size_t capacity, const char *format, ...) {
	size_t used = strlen(to);
	va_list args;
	va_start(args, format);
	(void)vsnprintf(to + used, capacity - used, format, args);
	va_end(args);
}

void text_copy(char *to, size_t capacity, const char *from) {
	size_t size = strnlen(from, capacity - 1);
	memmove(to, from, size);
	to[size] = '\0';
}

// Returns the length of the printable UTF-8 character at the start of text, or 0.
static size_t printable_bytes(const uint8_t *text, size_t size) {
	static const uint32_t least[] = {0, 0x20, 0xa0, 0x800, 0x10000};
	size_t length = text[0] < 0x7f   ? 1
	                : text[0] < 0xc0 ? 0
	                : text[0] < 0xe0 ? 2
	                : text[0] < 0xf0 ? 3
	                : text[0] < 0xf8 ? 4
	                                 : 0;
	if (length == 0 || length > size)
		return 0;
	uint32_t point = length == 1 ? text[0] : text[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (text[i] & 0x3fU);
	}
	bool layout = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
	bool surrogate = point >= 0xd800 && point <= 0xdfff;
	return point < least[length] || point > 0x10ffff || layout || surrogate ? 0 : length;
}

void text_printable(char *to, size_t capacity, struct slice from) {
	static const uint8_t replacement[] = {0xef, 0xbf, 0xbd};
	size_t used = 0;
	for (size_t at = 0; at < from.size;) {
		size_t length = printable_bytes(from.at + at, from.size - at);
		size_t size = length ? length : sizeof replacement;
		if (used + size >= capacity)
			break;
		memcpy(to + used, length ? from.at + at : replacement, size);
		used += size;
		at += MAX(length, 1);
	}
	to[used] = '\0';
}

void text_duration(char *to, size_t capacity, int64_t duration) {
	int64_t minutes = duration / (60 * SECOND);
	to[0] = '\0';
	if (minutes >= 60)
		text_append(to, capacity, "%" PRId64 "h", minutes / 60);
	if (minutes > 0)
		text_append(to, capacity, "%" PRId64 "m", minutes % 60);
	if (duration < SECOND)
		text_append(to, capacity, "%gms", (double)duration / MILLISECOND);
	else
		text_append(to, capacity, "%gs", (double)(duration % (60 * SECOND)) / SECOND);
}

const char *errno_text(int code, char *buffer, size_t capacity) {
#ifdef __GLIBC__
	return strerror_r(code, buffer, capacity);
#else
	return strerror_r(code, buffer, capacity) == 0 ? buffer : "unknown error";
#endif
}
