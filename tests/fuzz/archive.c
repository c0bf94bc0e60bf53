/* The input is a boot archive. Each name that it seems to hold is looked up, and one more. */
#include "fuzz.h"

#include <barrelfish_kpi/archive.h>
#include <barrelfish_kpi/paging.h>

#define NAME_BYTES sizeof(((struct archive_entry *)NULL)->name)

static const struct archive_entry *first_named(const struct archive_header *header,
                                               const char *name)
{
    for (uint32_t i = 0; i < header->count && strlen(name) < NAME_BYTES; i++) {
        if (strncmp(header->entries[i].name, name, NAME_BYTES) == 0)
            return &header->entries[i];
    }
    return NULL;
}

static void look_up(const struct archive_header *header, size_t size, const char *name)
{
    const struct archive_entry *found = NULL;
    errval_t err = archive_find(header, size, name, &found);
    if (size < sizeof *header || memcmp(header->magic, ARCHIVE_MAGIC, sizeof header->magic) != 0 ||
        header->version != ARCHIVE_VERSION ||
        sizeof *header + header->count * sizeof *found > size) {
        REQUIRE(err == SPAWN_ERR_ARCHIVE_INVALID && found == NULL);
        return;
    }
    const struct archive_entry *expected = first_named(header, name);
    if (expected == NULL) {
        REQUIRE(err == SPAWN_ERR_FIND_MODULE && found == NULL);
    } else if (expected->offset % BASE_PAGE_SIZE != 0 ||
               (unsigned __int128)expected->offset + expected->size > size) {
        REQUIRE(err == SPAWN_ERR_ARCHIVE_INVALID && found == NULL);
    } else {
        REQUIRE(err == SYS_ERR_OK && found == expected);
        REACHED("a file");
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct archive_header *header = (const void *)data;
    look_up(header, size, "init");
    for (size_t i = 0; sizeof *header + (i + 1) * sizeof *header->entries <= size; i++) {
        char name[NAME_BYTES + 1] = {0};
        memcpy(name, header->entries[i].name, NAME_BYTES);
        look_up(header, size, name);
    }
    return 0;
}
