/* What the compiler expects of a C library, for the CPU driver and the monitor, which have none. */
#include <stddef.h>
#include <stdint.h>

/* Calls of these appear after link-time optimisation has decided what is unused. */
#define LIBRARY_CALL __attribute__((used))

typedef uint64_t __attribute__((aligned(1), may_alias)) word;

LIBRARY_CALL void *memmove(void *to, const void *from, size_t bytes)
{
    char *dest = to;
    const char *source = from;
    if (dest <= source) {
        size_t done = 0;
        for (; bytes - done >= sizeof(word); done += sizeof(word))
            *(word *)(dest + done) = *(const word *)(source + done);
        for (; done < bytes; done++)
            dest[done] = source[done];
        return to;
    }
    for (; bytes >= sizeof(word); bytes -= sizeof(word))
        *(word *)(dest + bytes - sizeof(word)) = *(const word *)(source + bytes - sizeof(word));
    while (bytes-- > 0)
        dest[bytes] = source[bytes];
    return to;
}

LIBRARY_CALL void *memcpy(void *to, const void *from, size_t bytes)
{
    return memmove(to, from, bytes);
}

LIBRARY_CALL void *memset(void *to, int value, size_t bytes)
{
    char *dest = to;
    for (; bytes >= sizeof(word); bytes -= sizeof(word), dest += sizeof(word))
        *(word *)dest = (unsigned char)value * 0x0101010101010101UL;
    while (bytes-- > 0)
        dest[bytes] = (char)value;
    return to;
}

LIBRARY_CALL int memcmp(const void *left, const void *right, size_t bytes)
{
    const unsigned char *a = left;
    const unsigned char *b = right;
    for (size_t i = 0; i < bytes; i++) {
        if (a[i] != b[i])
            return a[i] - b[i];
    }
    return 0;
}

LIBRARY_CALL size_t strlen(const char *text)
{
    size_t length = 0;
    while (text[length] != '\0')
        length++;
    return length;
}
