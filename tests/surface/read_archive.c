/* read_archive ARCHIVE NAME prints a file of a small boot archive. */
#include <barrelfish_kpi/archive.h>
#include <stdio.h>

int main(int argc, char *argv[])
{
    static _Alignas(struct archive_entry) char archive[1 << 16];
    FILE *file = argc == 3 ? fopen(argv[1], "rb") : NULL;
    if (file == NULL)
        return 1;
    size_t bytes = fread(archive, 1, sizeof archive, file);
    const struct archive_entry *entry;
    if (fclose(file) != 0 || archive_find(archive, bytes, argv[2], &entry) != SYS_ERR_OK)
        return 1;
    return fwrite(archive + entry->offset, 1, entry->size, stdout) != entry->size;
}
