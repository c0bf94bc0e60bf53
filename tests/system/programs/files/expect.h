/* What the tests of files share. */
#ifndef FILES_EXPECT_H
#define FILES_EXPECT_H

#include <barrelfish/barrelfish.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define KIB 1024L
#define MIB (KIB * KIB)

#define EXPECT(condition)                                                            \
    do {                                                                             \
        if (!(condition)) {                                                          \
            printf("%s:%d: %s (errno %d)\n", __FILE__, __LINE__, #condition, errno); \
            exit(1);                                                                 \
        }                                                                            \
    } while (0)

#define REFUSED(call, code) EXPECT((errno = 0, (long)(call) == -1 && errno == (code)))

static inline int create_file(const char *path, const char *text)
{
    int file = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);
    EXPECT(file >= 0 && write(file, text, strlen(text)) == (int)strlen(text));
    return file;
}

static inline bool file_holds(const char *path, const char *text)
{
    char found[64] = "";
    int file = open(path, O_RDONLY);
    return read(file, found, sizeof found - 1) == (int)strlen(text) && close(file) == 0 &&
           strcmp(found, text) == 0;
}

static inline off_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

#endif
