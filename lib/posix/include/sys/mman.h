/* Anonymous memory. There are no files to map. */
#ifndef SYS_MMAN_H
#define SYS_MMAN_H

#include <stddef.h>
#include <sys/types.h>

#define PROT_NONE 0
#define PROT_READ 1
#define PROT_WRITE 2
#define PROT_EXEC 4

#define MAP_SHARED 0x01 /* the same as MAP_PRIVATE, because nothing forks */
#define MAP_PRIVATE 0x02
#define MAP_FIXED 0x10
#define MAP_ANONYMOUS 0x20
#define MAP_ANON MAP_ANONYMOUS
#define MAP_NORESERVE 0x4000 /* the default */
#define MAP_POPULATE 0x8000  /* allocate every page now, or fail with ENOMEM */
#define MAP_HUGETLB 0x40000  /* use 2 MiB pages where they fit */

#define MAP_FAILED ((void *)-1)

/* Map zeroed pages, which are allocated when first touched. EINVAL, ENOMEM; ENODEV for a file. */
void *mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset);

/* Unmap any part of what mmap() has mapped. EINVAL, ENOMEM */
int munmap(void *address, size_t size);

/* Change the access to any pages, the heap's and the program's too. EINVAL, ENOMEM, EACCES */
int mprotect(void *address, size_t size, int protection);

#endif
