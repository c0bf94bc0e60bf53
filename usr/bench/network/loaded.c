/* The server has a thread of its own, while this one sleeps until the samples come. */
#include "loaded.h"

#include "../../httpd/server.h"
#include "../../udp_echo/echo.h"
#include "../portable/samples.h"

#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

#define ECHO_PORT 7
#define SAMPLES_PORT 9
#define HTTP_PORT 80
#define ROOT "/tmp"
#define PAGE_BYTES 1024

static int server_socket;

static void *run_echo(void *unused)
{
    echo_serve(server_socket);
    return unused;
}

static void *run_httpd(void *unused)
{
    static const struct http_settings settings = {.root = ROOT};
    http_serve(server_socket, &settings);
    return unused;
}

static bool write_page(void)
{
    FILE *page = fopen(ROOT "/page.txt", "w");
    for (int i = 0; page && i < PAGE_BYTES; i++)
        putc(i, page);
    return page && fclose(page) == 0;
}

bool serve_under_load(const char *name)
{
    bool is_echo = strcmp(name, "udp_echo") == 0;
    int samples_socket = echo_listen(SAMPLES_PORT);
    server_socket = is_echo ? echo_listen(ECHO_PORT) : http_listen(HTTP_PORT);
    pthread_t server;
    if (samples_socket < 0 || server_socket < 0 || !write_page() ||
        pthread_create(&server, NULL, is_echo ? run_echo : run_httpd, NULL) != 0)
        return false;
    puts("ready for the load");
    fflush(stdout);

    static struct samples samples;
    ssize_t bytes = recv(samples_socket, samples.values, sizeof samples.values, 0);
    if (bytes < (ssize_t)sizeof *samples.values)
        return false;
    samples.count = (size_t)bytes / sizeof *samples.values;
    report(name, &samples, "ticks");
    return true;
}
