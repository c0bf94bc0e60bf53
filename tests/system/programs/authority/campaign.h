/* PROGRAM SEED COUNT: seeded workers on every core do COUNT random things between them, beside a
 * bystander on each core. The system must then be as sound, and have as much memory, as before. */
#ifndef AUTHORITY_CAMPAIGN_H
#define AUTHORITY_CAMPAIGN_H

#include "family.h"

#define WORKERS_PER_CORE 2
#define WORKERS_MAX 16
#define KINDS_MAX 320

struct tally {
    uint64_t tried, succeeded;
};

struct campaign {
    /* In the parent, once, before anything is measured. */
    void (*prepare)(void);
    /* In a worker: go on while campaign_goes_on(). */
    void (*work)(void);
    /* In the parent, after each round; may be NULL. */
    void (*tidy_up)(void);
    /* NULL for a kind that is not in use. */
    const char *(*name_kind)(unsigned kind);
    uint64_t tries_per_worker;
    bool workers_may_die;     /* of their own doing */
    gensize_t kept_bytes_max; /* by the servers, for later clients */
};

/* Words in which a worker or the parent can tell the workers something. */
extern volatile uint64_t *campaign_notes;
#define CAMPAIGN_NOTES 32

extern unsigned campaign_worker, campaign_workers;

int campaign_main(const struct campaign *campaign, int argc, char *argv[]);

/* These need no more of the library than its stack. */
bool campaign_goes_on(void);
void campaign_tally(unsigned kind, unsigned tried, unsigned succeeded);
uint64_t random_below(uint64_t limit);

/* A number near some edge. */
uint64_t random_extreme(void);

static inline bool one_in(uint64_t chances)
{
    return random_below(chances) == 0;
}

#define PICK(array) ((array)[random_below(ARRAY_LENGTH(array))])

#endif
