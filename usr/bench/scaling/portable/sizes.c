/* Which sizes of crowd are measured. */
#include "crowd.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>

struct crowd_sizes usual_sizes(unsigned cores, bool is_quick)
{
    struct crowd_sizes sizes = {.most = MIN(cores, WORKERS_MAX)};
    for (unsigned workers = 1; workers < sizes.most && !is_quick; workers *= 2)
        sizes.is_wanted[workers] = true;
    sizes.is_wanted[sizes.most] = true;
    return sizes;
}

bool read_sizes(const char *list, unsigned cores, struct crowd_sizes *sizes)
{
    *sizes = (struct crowd_sizes){.most = MIN(cores, WORKERS_MAX)};
    for (char *end; isdigit((unsigned char)*list); list = end + 1) {
        const unsigned long workers = strtoul(list, &end, 10);
        if (workers < 1 || workers > sizes->most)
            return false;
        sizes->is_wanted[workers] = true;
        if (*end != ',')
            return *end == '\0';
    }
    return false;
}
