/* The input is what a client has sent so far. */
#include "../../usr/httpd/request.h"
#include "fuzz.h"

#include <strings.h>

/* From memory of exactly that size, so that reading past it is noticed. */
static enum http_status parse(const void *text, size_t length, struct http_request *request)
{
    char *copy = malloc(length + (length == 0));
    REQUIRE(copy != NULL);
    memcpy(copy, text, length);
    enum http_status status = http_parse_request(copy, length, request);
    free(copy);
    return status;
}

static bool have_one_meaning(const struct http_request *a, const struct http_request *b)
{
    return a->head_bytes == b->head_bytes && a->wants_body == b->wants_body &&
           a->is_old == b->is_old && a->keeps_alive == b->keeps_alive &&
           strcmp(a->path, b->path) == 0;
}

static void check_path(const struct http_request *request)
{
    REQUIRE(request->path_length <= HTTP_PATH_MAX && request->path[0] == '/');
    REQUIRE(strlen(request->path) == request->path_length);
    for (const char *at = request->path; *at != '\0'; at++)
        REQUIRE((unsigned char)*at >= ' ' && *at != 0x7f);
    char closed[HTTP_PATH_MAX + 2];
    (void)snprintf(closed, sizeof closed, "%s/", request->path);
    REQUIRE(!strstr(closed, "/../") && !strstr(closed, "/./") && !strstr(request->path, "//"));
}

/* Asking for the decoded path, with every byte escaped, gives that path. */
static void check_asking_again(const struct http_request *request)
{
    char text[3 * HTTP_PATH_MAX + 32] = "GET /";
    char *end = text + strlen(text);
    for (const char *at = request->path + 1; *at != '\0'; at++)
        end += sprintf(end, "%%%02x", (unsigned char)*at);
    end += sprintf(end, " HTTP/1.1\r\n\r\n");
    struct http_request again;
    REQUIRE(parse(text, end - text, &again) == HTTP_OK && strcmp(again.path, request->path) == 0);
}

/* The head ends at the first empty line that follows text; what comes next is another request. */
static size_t head_bytes_of(const uint8_t *data, size_t size)
{
    bool has_text = false, is_line_empty = true;
    for (size_t at = 0; at < size; at++) {
        if (data[at] == '\n' && is_line_empty && has_text)
            return at + 1;
        is_line_empty = data[at] == '\n' || (is_line_empty && data[at] == '\r');
        has_text |= !is_line_empty;
    }
    return 0;
}

static void check_accepted(const uint8_t *data, size_t size, const struct http_request *request)
{
    struct http_request alone;
    REQUIRE(request->head_bytes == head_bytes_of(data, size));
    REQUIRE(request->head_bytes <= HTTP_HEAD_MAX);
    REQUIRE(parse(data, request->head_bytes, &alone) == HTTP_OK);
    REQUIRE(have_one_meaning(request, &alone));
    REQUIRE(parse(data, request->head_bytes - 1, &alone) == HTTP_INCOMPLETE);
    check_path(request);
    check_asking_again(request);

    /* A body that is not read must never be taken for the next request. */
    static const char chunked[] = "\ntransfer-encoding:";
    for (size_t at = 0; request->keeps_alive && at + strlen(chunked) < request->head_bytes; at++)
        REQUIRE(data[at] != '\n' ||
                strncasecmp((const char *)data + at, chunked, strlen(chunked)) != 0);
    REACHED("an accepted request");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct http_request request;
    enum http_status status = parse(data, size, &request);
    if (status == HTTP_OK)
        check_accepted(data, size, &request);
    if (size >= HTTP_HEAD_MAX) {
        REQUIRE(status != HTTP_INCOMPLETE);
        REACHED("the limit");
        return 0;
    }
    REQUIRE(status != HTTP_INCOMPLETE || head_bytes_of(data, size) == 0);

    /* However the bytes are cut up, the answer is the same, and it comes with a line feed. */
    size_t lines = size;
    while (lines > 0 && data[lines - 1] != '\n')
        lines--;
    REQUIRE(parse(data, lines, &request) == status);
    enum http_status earlier = parse(data, size / 2, &request);
    REQUIRE(earlier == HTTP_INCOMPLETE || earlier == status);
    return 0;
}
