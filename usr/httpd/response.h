/* Responses: files below the root, folders' listings, and refusals. Portable POSIX. */
#ifndef HTTPD_RESPONSE_H
#define HTTPD_RESPONSE_H

#include "request.h"

#include <stdint.h>

/* The head, an empty line, and then the body unless `file` has that. Connections share them. */
struct response {
    unsigned references;
    enum http_status status;
    int file;            /* open, for a large body; otherwise -1 */
    size_t fields_bytes; /* the head without its empty line */
    size_t text_bytes;
    uint64_t body_bytes;
    char text[];
};

/* Each returns a reference, or NULL without memory. */

/* What a path names below `root`. A small file's response is reused for a tenth of a second.
 * HTTP_UNAVAILABLE if no more files can be opened. */
struct response *response_for_path(const char *root, const struct http_request *request,
                                   uint64_t now_ms);

struct response *response_for_refusal(enum http_status status);
struct response *response_for_text(const char *type, const char *body, size_t bytes);

/* Accepts NULL. */
void response_release(struct response *response);

#endif
