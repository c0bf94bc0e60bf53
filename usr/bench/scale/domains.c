/* Domains on one core, each with a registered name and a timer. */
#include "scale.h"

#include <barrelfish/nameservice_client.h>
#include <barrelfish/spawn_client.h>
#include <driftfish/spawn.h>

#define HOUR_US 3600000000UL

/* Each wakes before all those that were started earlier. */
void sleep_as(const char *name)
{
    struct deferred_event alarm;
    deferred_event_init(&alarm);
    MUST(deferred_event_register(&alarm, get_default_waitset(),
                                 (100000 - strtoul(name, NULL, 10)) * HOUR_US / 1000, NOP_CLOSURE));
    MUST(nameservice_register(name, NULL_IREF));
    messages_handler_loop();
}

void scale_domains(size_t count)
{
    struct capref *domains = calloc(count, sizeof *domains);
    assert(domains);
    phase_begin();
    for (size_t i = 0; i < count; i++) {
        char name[24];
        snprintf(name, sizeof name, "%zu", i);
        domains[i] = start_role(0, "sleep", name);
        MUST(nameservice_blocking_lookup(name, NULL));
    }
    phase_end("spawn", count);

    domainid_t *ids;
    size_t listed;
    phase_begin();
    MUST(spawn_get_domain_list(true, &ids, &listed));
    phase_end("list", listed);
    assert(listed > count);
    free(ids);
    MUST(ram_available(NULL, NULL));

    phase_begin();
    for (size_t i = 0; i < count; i++) {
        uint8_t status;
        struct capref domain = domains[scatter(i, count)];
        MUST(spawn_kill(domain));
        MUST(spawn_wait(domain, &status, false));
        MUST(cap_destroy(domain));
        assert(status == SPAWN_STATUS_KILLED);
    }
    MUST(ram_available(NULL, NULL)); /* the scans that return their memory are part of the cost */
    phase_end("kill", count);
    free(domains);
}
