/* The heap's side towards the rest of the library. Its interface is <stdlib.h> and <malloc.h>. */
#ifndef HEAP_HEAP_H
#define HEAP_HEAP_H

/* Give back this core's empty slabs. */
void libos_heap_trim(void);

#endif
