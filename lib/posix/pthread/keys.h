/* What a thread's end needs of the keys. */
#ifndef PTHREAD_KEYS_H
#define PTHREAD_KEYS_H

/* Run the destructors of the calling thread's values, and free their table. */
void libos_pthread_destroy_values(void);

#endif
