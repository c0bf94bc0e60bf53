/* The heap's side towards the rest of the library. Its interface is <stdlib.h> and <malloc.h>. */
#ifndef HEAP_HEAP_H
#define HEAP_HEAP_H

/* Give back what any core keeps only for reuse: spare stacks, empty slabs, empty page tables, and
 * the other cores' chunks of RAM.
 */
void libos_trim(void);

/* The part of that for the core on which the caller stays. */
void libos_trim_here(void);

#endif
