/* The source of all objects. Small ones are retyped from a chunk of RAM that the domain keeps,
 * which costs no message. Other objects, and the next chunk, come from the memory server. Nothing
 * is ever handed back: memory returns to the system with its last capability. Called under the
 * memory lock. */
#ifndef CAP_RAM_H
#define CAP_RAM_H

#include <driftfish/ram.h>

/* ram_create_object(), for a request whose size and alignment are whole pages. */
errval_t libos_create_object(struct capref dest, enum objtype type,
                             const struct ram_request *request);

/* The same for an object that may lie anywhere. */
errval_t libos_create_internal(struct capref dest, enum objtype type, gensize_t bytes);

/* These two take the lock themselves. They are the calls of <driftfish/quota.h>. What is urgent may
 * use the quota's reserve. */
errval_t libos_quota_create_object(uint32_t quota, struct capref dest, enum objtype type,
                                   const struct ram_request *request, bool is_urgent);
errval_t libos_create_indivisible(uint32_t quota, struct capref dest, enum objtype type,
                                  gensize_t bytes);

/* Give back the chunk. It takes the lock itself. */
void libos_ram_trim(void);

/* False after ram_stop_caching(). Needs no lock. */
bool libos_ram_is_cached(void);

/* Give back the chunk, and ask how much memory is free. */
errval_t libos_ram_count(genpaddr_t *available, genpaddr_t *total);

/* Whether the system may have this much memory free. */
bool libos_ram_might_suffice(gensize_t bytes);

/* Take over the domain's first RAM. */
void libos_ram_init(void);

#endif
