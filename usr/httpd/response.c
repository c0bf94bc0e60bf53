/* Makes responses, and keeps those of small files that are in demand. */
#include "response.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define SMALL_FILE_BYTES (64 * 1024)
#define RECENT_SLOTS 256
#define RECENT_MS 100
#define HEAD_BYTES 160 /* without further fields */
#define FILE_NAME_BYTES 2048
#define PLAIN_TEXT "text/plain; charset=utf-8"
#define HTML "text/html; charset=utf-8"

static struct recent {
    struct response *response;
    uint64_t made_ms;
    char *path;
} recents[RECENT_SLOTS];

static const char *reason_of(enum http_status status)
{
    switch (status) {
    case HTTP_OK:
        return "OK";
    case HTTP_MOVED:
        return "Moved Permanently";
    case HTTP_NOT_FOUND:
        return "Not Found";
    case HTTP_BAD_METHOD:
        return "Method Not Allowed";
    case HTTP_TARGET_TOO_LONG:
        return "URI Too Long";
    case HTTP_HEAD_TOO_LONG:
        return "Request Header Fields Too Large";
    case HTTP_UNAVAILABLE:
        return "Service Unavailable";
    case HTTP_BAD_VERSION:
        return "HTTP Version Not Supported";
    default:
        return "Bad Request";
    }
}

static const char *type_of(const char *name)
{
    static const char *const types[][2] = {
        {".html", HTML},
        {".htm", HTML},
        {".txt", PLAIN_TEXT},
        {".md", PLAIN_TEXT},
        {".css", "text/css"},
        {".csv", "text/csv"},
        {".js", "text/javascript"},
        {".mjs", "text/javascript"},
        {".json", "application/json"},
        {".pdf", "application/pdf"},
        {".wasm", "application/wasm"},
        {".xml", "application/xml"},
        {".gif", "image/gif"},
        {".ico", "image/x-icon"},
        {".jpeg", "image/jpeg"},
        {".jpg", "image/jpeg"},
        {".png", "image/png"},
        {".svg", "image/svg+xml"},
        {".webp", "image/webp"},
    };
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < sizeof types / sizeof *types; i++) {
        if (strcasecmp(ending, types[i][0]) == 0)
            return types[i][1];
    }
    return "application/octet-stream";
}

/* The body is left to the caller, at body_of() unless it is in `file`. */
static struct response *make(enum http_status status, const char *type, const char *fields,
                             uint64_t body_bytes, int file)
{
    size_t room = HEAD_BYTES + strlen(fields), kept = file < 0 ? body_bytes : 0;
    struct response *response = malloc(sizeof *response + room + kept);
    if (response == NULL)
        return NULL;
    size_t head_bytes = (size_t)snprintf(
        response->text, room,
        "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %" PRIu64 "\r\n%s\r\n", status,
        reason_of(status), type, body_bytes, fields);
    *response = (struct response){1, status, file, head_bytes - 2, head_bytes + kept, body_bytes};
    return response;
}

static char *body_of(struct response *response)
{
    return response->text + response->fields_bytes + 2;
}

struct response *response_for_text(const char *type, const char *body, size_t bytes)
{
    struct response *response = make(HTTP_OK, type, "", bytes, -1);
    if (response)
        memcpy(body_of(response), body, bytes);
    return response;
}

static struct response *for_status(enum http_status status, const char *fields)
{
    const char *reason = reason_of(status);
    size_t length = strlen(reason);
    struct response *response = make(status, PLAIN_TEXT, fields, length + 1, -1);
    if (response) {
        memcpy(body_of(response), reason, length + 1);
        body_of(response)[length] = '\n';
    }
    return response;
}

struct response *response_for_refusal(enum http_status status)
{
    return for_status(status, status == HTTP_BAD_METHOD ? "Allow: GET, HEAD\r\n" : "");
}

void response_release(struct response *response)
{
    if (response == NULL || --response->references > 0)
        return;
    if (response->file >= 0)
        close(response->file);
    free(response);
}

static void put_as_url(const char *text, FILE *out)
{
    for (const unsigned char *each = (const unsigned char *)text; *each; each++) {
        bool is_plain = (*each >= '-' && *each <= '9') || *each == '_' ||
                        ((*each | ('a' - 'A')) >= 'a' && (*each | ('a' - 'A')) <= 'z');
        fprintf(out, is_plain ? "%c" : "%%%02X", *each);
    }
}

static void put_as_html(const char *text, FILE *out)
{
    for (; *text; text++)
        fprintf(out, strchr("<>&\"'", *text) ? "&#%d;" : "%c", *text);
}

static struct response *for_redirection(const char *path)
{
    char *field = NULL;
    size_t bytes;
    FILE *out = open_memstream(&field, &bytes);
    if (out == NULL)
        return NULL;
    fputs("Location: ", out);
    put_as_url(path, out);
    fputs("/\r\n", out);
    bool is_whole = !ferror(out);
    struct response *response = fclose(out) == 0 && is_whole ? for_status(HTTP_MOVED, field) : NULL;
    free(field);
    return response;
}

static void list_entries(DIR *folder, const char *path, FILE *out)
{
    fputs("<!DOCTYPE html>\n<title>", out);
    put_as_html(path, out);
    fputs("</title>\n<ul>\n", out);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        const char *slash = entry->d_type == DT_DIR ? "/" : "";
        fputs("<li><a href=\"", out);
        put_as_url(entry->d_name, out);
        fprintf(out, "%s\">", slash);
        put_as_html(entry->d_name, out);
        fprintf(out, "%s</a>\n", slash);
    }
    fputs("</ul>\n", out);
}

static struct response *for_failure_to_open(void)
{
    bool is_short = errno == EMFILE || errno == ENFILE || errno == ENOMEM;
    return response_for_refusal(is_short ? HTTP_UNAVAILABLE : HTTP_NOT_FOUND);
}

static struct response *for_listing(const char *name, const char *path)
{
    DIR *folder = opendir(name);
    if (folder == NULL)
        return for_failure_to_open();
    char *page = NULL;
    size_t bytes;
    struct response *response = NULL;
    FILE *out = open_memstream(&page, &bytes);
    if (out) {
        list_entries(folder, path, out);
        bool is_whole = !ferror(out);
        if (fclose(out) == 0 && is_whole)
            response = response_for_text(HTML, page, bytes);
    }
    free(page);
    closedir(folder);
    return response;
}

/* Takes the descriptor over. */
static struct response *for_contents(int file, const char *name, uint64_t size)
{
    bool is_small = size <= SMALL_FILE_BYTES;
    struct response *response = make(HTTP_OK, type_of(name), "", size, is_small ? -1 : file);
    if (response && is_small && pread(file, body_of(response), size, 0) != (ssize_t)size) {
        response_release(response); /* it is being rewritten */
        response = response_for_refusal(HTTP_UNAVAILABLE);
    }
    if (response == NULL || is_small)
        close(file);
    return response;
}

static struct response *look_up(const char *root, const struct http_request *request)
{
    char name[FILE_NAME_BYTES];
    bool wants_folder = request->path[request->path_length - 1] == '/';
    int length = snprintf(name, sizeof name, "%s%s%s", root, request->path,
                          wants_folder ? "index.html" : "");
    if ((size_t)length >= sizeof name)
        return response_for_refusal(HTTP_NOT_FOUND);

    struct stat status;
    int file = open(name, O_RDONLY);
    if (file < 0 && !(wants_folder && errno == ENOENT))
        return for_failure_to_open();
    bool is_known = file >= 0 && fstat(file, &status) == 0;
    if (is_known && S_ISREG(status.st_mode))
        return for_contents(file, name, (uint64_t)status.st_size);
    if (file >= 0)
        close(file);
    if (wants_folder) {
        name[length - strlen("index.html")] = '\0';
        return for_listing(name, request->path);
    }
    return is_known && S_ISDIR(status.st_mode) ? for_redirection(request->path)
                                               : response_for_refusal(HTTP_NOT_FOUND);
}

static struct recent *slot_for(const struct http_request *request)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < request->path_length; i++)
        hash = hash * 31 + (unsigned char)request->path[i];
    return &recents[hash % RECENT_SLOTS];
}

struct response *response_for_path(const char *root, const struct http_request *request,
                                   uint64_t now_ms)
{
    struct recent *recent = slot_for(request);
    if (recent->path && now_ms - recent->made_ms < RECENT_MS &&
        strcmp(recent->path, request->path) == 0) {
        recent->response->references++;
        return recent->response;
    }
    struct response *response = look_up(root, request);
    if (response && response->status == HTTP_OK && response->body_bytes <= SMALL_FILE_BYTES) {
        response_release(recent->response);
        free(recent->path);
        response->references++;
        *recent = (struct recent){response, now_ms, strdup(request->path)};
    }
    return response;
}
