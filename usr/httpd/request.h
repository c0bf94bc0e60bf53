/* Parses the head of an HTTP/1.x request (RFC 9112). Portable C with no I/O. */
#ifndef HTTPD_REQUEST_H
#define HTTPD_REQUEST_H

#include <stdbool.h>
#include <stddef.h>

#define HTTP_HEAD_MAX 16384
#define HTTP_FIELDS_MAX 100
#define HTTP_PATH_MAX 1000 /* decoded, without the NUL */

enum http_status {
    HTTP_INCOMPLETE = 0,
    HTTP_OK = 200,
    HTTP_MOVED = 301,
    HTTP_BAD_REQUEST = 400,
    HTTP_NOT_FOUND = 404,
    HTTP_BAD_METHOD = 405,
    HTTP_TARGET_TOO_LONG = 414,
    HTTP_HEAD_TOO_LONG = 431,
    HTTP_UNAVAILABLE = 503,
    HTTP_BAD_VERSION = 505,
};

struct http_request {
    size_t head_bytes;
    bool wants_body;  /* GET rather than HEAD */
    bool is_old;      /* HTTP/1.0, to which a kept connection must be announced */
    bool keeps_alive; /* never if the request has a body, which is not read */
    size_t path_length;
    /* Decoded. It starts with a slash, and has no control character and no segment that is "." or
     * "..". Only the last is ever empty. So it names nothing above the folder that it is joined to.
     */
    char path[HTTP_PATH_MAX + 1];
};

/* Look at the start of `text`. HTTP_OK fills `request` in. HTTP_INCOMPLETE asks for more, and is
 * never the answer to HTTP_HEAD_MAX bytes. Anything else is the status to refuse it with. Below
 * that limit, the answer changes only with a line feed. */
enum http_status http_parse_request(const char *text, size_t length, struct http_request *request);

#endif
