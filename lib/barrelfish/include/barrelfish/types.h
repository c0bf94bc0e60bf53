/* The integer types, limits and error values that the whole interface uses. */
#ifndef BARRELFISH_TYPES_H
#define BARRELFISH_TYPES_H

#include <barrelfish_kpi/paging.h>
#include <barrelfish_kpi/types.h>
#include <bitmacros.h>
#include <errors/errno.h>

#endif
