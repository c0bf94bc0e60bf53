/* Beyond its slice, a core takes memory a piece at a time, and becomes the home of each. Taking and
 * returning memory there then concerns no other core.
 *
 * A piece is not reserved. Whatever is free in it stays in the free map, and another core may take
 * that over as part of a piece of its own, or of one large frame. */
#ifndef MEM_SERV_PIECES_H
#define MEM_SERV_PIECES_H

#include "search.h"
#include <barrelfish_kpi/boot_record.h>

/* The pieces that this core has taken, as far as it has not noticed their loss. */
extern struct range_set own_pieces;

/* Take a further piece on a node that has room for a search. False if none is to be had. */
bool pieces_add(nodeid_t node, const struct search *search);

/* Become the home of some free pages of a range. False if another core has come first; some of them
 * may have moved all the same. */
bool pieces_gather(const struct home_range *range, struct address_range pages);

#endif
