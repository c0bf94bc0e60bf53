/* Both ways, a folder is a stream of records, each followed by its path and its contents, and
 * ending with an empty record. tools/driftfish/folders.py is the other side. */
#include "folders.h"

#include <barrelfish/barrelfish.h>
#include <barrelfish_kpi/archive.h>
#include <barrelfish_kpi/bootinfo.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define OUTPUT_PORT 0xea
#define PATH_BYTES 1024

struct record {
    uint32_t is_directory;
    uint32_t path_bytes; /* with the NUL */
    uint64_t bytes;
};

static const char *find_in_archive(const char *name)
{
    const struct boot_info *boot = (const struct boot_info *)SYSTEM_AREA_ADDRESS;
    const char *archive = (const char *)BOOT_ARCHIVE_ADDRESS;
    const struct archive_entry *file;
    errval_t err = archive_find(archive, boot->archive_bytes, name, &file);
    return err_is_ok(err) ? archive + file->offset : NULL;
}

static bool complain(const char *action, const char *path)
{
    (void)fprintf(stderr, "init: cannot %s %s: %s\n", action, path, strerror(errno));
    return false;
}

static bool import_file(const char *path, const char *contents, size_t bytes)
{
    int file = creat(path, 0644);
    if (file < 0)
        return false;
    for (size_t done = 0; done < bytes;) {
        ssize_t written = write(file, contents + done, bytes - done);
        if (written < 0)
            return false;
        done += written;
    }
    return close(file) == 0;
}

bool folders_import(void)
{
    for (const char *next = find_in_archive(".files"); next;) {
        struct record record;
        memcpy(&record, next, sizeof record);
        if (record.path_bytes == 0)
            break;
        const char *path = next + sizeof record, *contents = path + record.path_bytes;
        if (record.is_directory ? mkdir(path, 0755) < 0 && errno != EEXIST
                                : !import_file(path, contents, record.bytes))
            return complain("bring in", path);
        next = contents + record.bytes;
    }
    return true;
}

static void send_bytes(const void *bytes, size_t count)
{
    struct capref ports = {cnode_task, TASKCN_SLOT_IO};
    for (size_t i = 0; i < count; i++)
        invoke_io_write(ports, OUTPUT_PORT, 1, ((const uint8_t *)bytes)[i]);
}

static bool send_contents(const char *path, uint64_t bytes)
{
    static char piece[BASE_PAGE_SIZE];
    int file = open(path, O_RDONLY);
    while (bytes > 0) {
        errno = EAGAIN; /* stands if a program that still runs has shortened it */
        ssize_t count = read(file, piece, MIN(bytes, sizeof piece));
        if (count <= 0)
            return false;
        send_bytes(piece, count);
        bytes -= count;
    }
    return close(file) == 0;
}

/* The directories that are still to be sent. A list, because the depth is the program's choice. */
struct pending {
    struct pending *next;
    char path[];
};

static bool postpone(struct pending **list, const char *path)
{
    size_t size = strlen(path) + 1;
    struct pending *added = malloc(sizeof *added + size);
    if (!added)
        return false;
    added->next = *list;
    memcpy(added->path, path, size);
    *list = added;
    return true;
}

static bool export_entry(const char *directory, const char *name, struct pending **list)
{
    static char path[2 * PATH_BYTES];
    (void)snprintf(path, sizeof path, "%s/%s", directory, name);
    struct stat status;
    if (stat(path, &status) < 0)
        return complain("bring back", path);
    struct record record = {S_ISDIR(status.st_mode), strlen(path) + 1, status.st_size};
    uint8_t header[sizeof record];
    memcpy(header, &record, sizeof header);
    send_bytes(header, sizeof header);
    send_bytes(path, record.path_bytes);
    bool is_sent = record.is_directory ? postpone(list, path) : send_contents(path, record.bytes);
    return is_sent || complain("bring back", path);
}

static bool export_directory(const char *path, struct pending **list)
{
    DIR *stream = opendir(path);
    if (!stream)
        return complain("bring back", path);
    bool is_sent = true;
    while (is_sent) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (!entry) {
            is_sent = errno == 0 || complain("bring back", path);
            break;
        }
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            is_sent = export_entry(path, entry->d_name, list);
    }
    closedir(stream);
    return is_sent;
}

bool folders_export(void)
{
    if (!find_in_archive(".output"))
        return true;
    static const char end[sizeof(struct record)];
    struct pending *list = NULL;
    bool is_sent = export_directory("/out", &list);
    while (list) {
        struct pending *first = list;
        list = first->next;
        is_sent = is_sent && export_directory(first->path, &list);
        free(first);
    }
    if (is_sent)
        send_bytes(end, sizeof end);
    return is_sent;
}
