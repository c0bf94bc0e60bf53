/* Serves HTTP/1.1 from one thread, which waits only in poll(). Portable POSIX. */
#ifndef HTTPD_SERVER_H
#define HTTPD_SERVER_H

#include <stdint.h>
#include <stdio.h>

#define HTTP_STATUS_PATH "/.status"

struct http_settings {
    const char *root; /* without a last slash, so "" for the whole file system */
    /* Unless NULL, HTTP_STATUS_PATH shows the server's counters, and then what this adds. */
    void (*add_status)(FILE *out);
};

/* A socket that listens on the port, or -1 with errno set. */
int http_listen(uint16_t port);

/* Returns only if poll() fails. */
void http_serve(int listener, const struct http_settings *settings);

#endif
