/* Reading the boot archive. */
#include <barrelfish_kpi/archive.h>
#include <barrelfish_kpi/paging.h>

static bool has_name(const struct archive_entry *entry, const char *name)
{
    for (size_t i = 0; i < sizeof entry->name && entry->name[i] == name[i]; i++) {
        if (name[i] == '\0')
            return true;
    }
    return false;
}

errval_t archive_find(const void *archive, size_t bytes, const char *name,
                      const struct archive_entry **found)
{
    const struct archive_header *header = archive;
    if (bytes < sizeof *header || (uintptr_t)archive % _Alignof(struct archive_header) != 0 ||
        __builtin_memcmp(header->magic, ARCHIVE_MAGIC, sizeof header->magic) != 0 ||
        header->version != ARCHIVE_VERSION ||
        header->count > (bytes - sizeof *header) / sizeof *header->entries)
        return SPAWN_ERR_ARCHIVE_INVALID;

    for (uint32_t i = 0; i < header->count; i++) {
        const struct archive_entry *entry = &header->entries[i];
        if (!has_name(entry, name))
            continue;
        if (entry->offset & BASE_PAGE_MASK || entry->offset > bytes ||
            entry->size > bytes - entry->offset)
            return SPAWN_ERR_ARCHIVE_INVALID;
        *found = entry;
        return SYS_ERR_OK;
    }
    return SPAWN_ERR_FIND_MODULE;
}
