/* Lines may end in a bare line feed. Whatever else is doubtful is refused. */
#include "request.h"

#include <stdint.h>
#include <string.h>

#define DELETE 0x7f
#define EMPTY_LINES_MAX 4

struct span {
    const char *start, *end;
};

#define EQUALS(span, literal)                  \
    (length_of(span) == sizeof(literal) - 1 && \
     memcmp((span).start, literal, sizeof(literal) - 1) == 0)
#define EQUALS_IN_ANY_CASE(span, literal) \
    (length_of(span) == sizeof(literal) - 1 && starts_in_any_case(span, literal))

static size_t length_of(struct span span)
{
    return (size_t)(span.end - span.start);
}

/* `prefix` is in lower case. */
static bool starts_in_any_case(struct span span, const char *prefix)
{
    for (; *prefix; prefix++, span.start++) {
        if (span.start == span.end)
            return false;
        char letter = *span.start;
        if ((letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter) != *prefix)
            return false;
    }
    return true;
}

static bool is_control(unsigned char byte)
{
    return byte < ' ' || byte == DELETE;
}

/* The token at the start of the span. */
static struct span token_in(struct span span)
{
    static const bool is_token[UINT8_MAX + 1] = {
        ['0' ... '9'] = true, ['A' ... 'Z'] = true, ['^' ... 'z'] = true, ['#' ... '\''] = true,
        ['!'] = true,         ['*'] = true,         ['+'] = true,         ['-'] = true,
        ['.'] = true,         ['|'] = true,         ['~'] = true,
    };
    const char *end = span.start;
    while (end < span.end && is_token[(unsigned char)*end])
        end++;
    return (struct span){span.start, end};
}

static struct span trimmed(struct span span)
{
    while (span.start < span.end && (*span.start == ' ' || *span.start == '\t'))
        span.start++;
    while (span.start < span.end && (span.end[-1] == ' ' || span.end[-1] == '\t'))
        span.end--;
    return span;
}

/* The first byte below a space, or the end. Eight at a time, because every byte passes here. */
static const char *find_control(struct span span)
{
    const uint64_t ones = UINT64_MAX / UINT8_MAX;
    for (uint64_t word; length_of(span) >= sizeof word; span.start += sizeof word) {
        memcpy(&word, span.start, sizeof word);
        uint64_t found = (word - ones * ' ') & ~word & ones * 0x80;
        if (found)
            return span.start + __builtin_ctzll(found) / 8;
    }
    while (span.start < span.end && (unsigned char)*span.start >= ' ')
        span.start++;
    return span.start;
}

/* Take a line off `rest`. The only control character that it may hold is a tab. */
static enum http_status take_line(struct span *rest, struct span *line)
{
    const char *end = find_control(*rest);
    while (end < rest->end && *end == '\t')
        end = find_control((struct span){end + 1, rest->end});
    const char *feed = end < rest->end && *end == '\r' ? end + 1 : end;
    if (feed == rest->end || *feed != '\n')
        return memchr(feed, '\n', (size_t)(rest->end - feed)) ? HTTP_BAD_REQUEST : HTTP_INCOMPLETE;
    *line = (struct span){rest->start, end};
    rest->start = feed + 1;
    return HTTP_OK;
}

static int hex_digit(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    digit |= 'a' - 'A';
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

/* The next byte of the path, or -1. */
static int take_byte(struct span *target)
{
    unsigned char byte = (unsigned char)*target->start++;
    if (byte != '%')
        return byte;
    if (length_of(*target) < 2 || hex_digit(target->start[0]) < 0 ||
        hex_digit(target->start[1]) < 0)
        return -1;
    target->start += 2;
    return hex_digit(target->start[-2]) * 16 + hex_digit(target->start[-1]);
}

/* Take a last segment of "." or ".." off the path. False if that leads above the root. */
static bool resolve_dots(const char *path, size_t *length)
{
    if (path[*length - 1] != '.')
        return true;
    if (path[*length - 2] == '/') {
        *length -= 1;
    } else if (path[*length - 2] == '.' && path[*length - 3] == '/') {
        if (*length == sizeof "/.." - 1)
            return false;
        for (*length -= sizeof "/.." - 1; path[*length - 1] != '/';)
            --*length;
    }
    return true;
}

/* Dots are resolved after decoding, so no spelling of them gets through. */
static enum http_status decode_path(struct span target, struct http_request *request)
{
    char *path = request->path;
    size_t length = 1;
    path[0] = '/';
    while (target.start < target.end && *target.start != '?' && *target.start != '#') {
        int byte = take_byte(&target);
        if (byte < 0 || is_control(byte) || (byte == '/' && !resolve_dots(path, &length)))
            return HTTP_BAD_REQUEST;
        if (byte == '/' && path[length - 1] == '/')
            continue;
        if (length == HTTP_PATH_MAX)
            return HTTP_TARGET_TOO_LONG;
        path[length++] = (char)byte;
    }
    if (!resolve_dots(path, &length))
        return HTTP_BAD_REQUEST;
    path[length] = '\0';
    request->path_length = length;
    return HTTP_OK;
}

static enum http_status parse_target(struct span target, struct http_request *request)
{
    for (const char *each = target.start; each < target.end; each++) {
        if ((unsigned char)*each <= ' ')
            return HTTP_BAD_REQUEST;
    }
    if (*target.start != '/') {
        if (!starts_in_any_case(target, "http://"))
            return HTTP_BAD_REQUEST;
        target.start += sizeof "http://" - 1;
        while (target.start < target.end && !strchr("/?#", *target.start))
            target.start++;
    }
    return decode_path(target, request);
}

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static enum http_status parse_request_line(struct span line, struct http_request *request)
{
    const size_t version_bytes = sizeof " HTTP/1.1" - 1;
    const struct span method = token_in(line);
    if (length_of(method) == 0 || length_of(line) < length_of(method) + 2 + version_bytes ||
        *method.end != ' ')
        return HTTP_BAD_REQUEST;
    const char *version = line.end - version_bytes;
    char major = line.end[-3], minor = line.end[-1];
    if (memcmp(version, " HTTP/", sizeof " HTTP/" - 1) != 0 || !is_digit(major) ||
        line.end[-2] != '.' || !is_digit(minor))
        return HTTP_BAD_REQUEST;
    if (major != '1')
        return HTTP_BAD_VERSION;
    request->is_old = minor == '0';
    request->wants_body = EQUALS(method, "GET");
    if (!request->wants_body && !EQUALS(method, "HEAD"))
        return HTTP_BAD_METHOD;
    return parse_target((struct span){method.end + 1, version}, request);
}

struct wishes {
    bool close, keep;
};

static void note_connection_options(struct span list, struct wishes *wishes)
{
    while (list.start < list.end) {
        const char *comma = memchr(list.start, ',', length_of(list));
        const struct span option = trimmed((struct span){list.start, comma ? comma : list.end});
        wishes->close |= EQUALS_IN_ANY_CASE(option, "close");
        wishes->keep |= EQUALS_IN_ANY_CASE(option, "keep-alive");
        list.start = comma ? comma + 1 : list.end;
    }
}

static bool note_body_length(struct span number, struct wishes *wishes)
{
    for (const char *digit = number.start; digit < number.end; digit++) {
        if (!is_digit(*digit))
            return false;
        wishes->close |= *digit != '0';
    }
    return length_of(number) > 0;
}

static bool parse_field(struct span line, struct wishes *wishes)
{
    const struct span name = token_in(line);
    if (length_of(name) == 0 || name.end == line.end || *name.end != ':')
        return false;
    const struct span value = {name.end + 1, line.end};
    if (EQUALS_IN_ANY_CASE(name, "connection"))
        note_connection_options(value, wishes);
    else if (EQUALS_IN_ANY_CASE(name, "transfer-encoding"))
        wishes->close = true;
    else if (EQUALS_IN_ANY_CASE(name, "content-length"))
        return note_body_length(trimmed(value), wishes);
    return true;
}

static enum http_status parse_fields(struct span *rest, struct http_request *request)
{
    struct wishes wishes = {false, false};
    struct span line;
    enum http_status status;
    for (int count = 0; (status = take_line(rest, &line)) == HTTP_OK && length_of(line) > 0;) {
        if (++count > HTTP_FIELDS_MAX)
            return HTTP_HEAD_TOO_LONG;
        if (!parse_field(line, &wishes))
            return HTTP_BAD_REQUEST;
    }
    request->keeps_alive = !wishes.close && (wishes.keep || !request->is_old);
    return status;
}

enum http_status http_parse_request(const char *text, size_t length, struct http_request *request)
{
    bool is_at_limit = length >= HTTP_HEAD_MAX;
    struct span rest = {text, text + (is_at_limit ? HTTP_HEAD_MAX : length)}, line;
    enum http_status status;
    for (int empty = 0; (status = take_line(&rest, &line)) == HTTP_OK && length_of(line) == 0;) {
        if (++empty > EMPTY_LINES_MAX)
            return HTTP_BAD_REQUEST;
    }
    if (status == HTTP_INCOMPLETE && is_at_limit)
        return HTTP_TARGET_TOO_LONG;
    if (status == HTTP_OK)
        status = parse_request_line(line, request);
    if (status == HTTP_OK)
        status = parse_fields(&rest, request);
    request->head_bytes = (size_t)(rest.start - text);
    return status == HTTP_INCOMPLETE && is_at_limit ? HTTP_HEAD_TOO_LONG : status;
}
