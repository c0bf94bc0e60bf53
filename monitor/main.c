/* The monitor: the domain on each core that keeps capabilities consistent with the other cores.
 *
 * It is one loop. The loop passes the CPU driver's requests and other monitors' messages to the
 * protocol in capops/, and sleeps when there are none. transport.c carries the messages, env.c
 * gives the protocol its access to the machine, and irefs.c is the table of exported interfaces.
 *
 * Every application on the core depends on the monitor, so it depends on none of them. It has no
 * library OS and no heap: boot code gives it one pool, which holds its queues at their worst
 * case. */
#include "self.h"
#include "transport.h"
#include <barrelfish_kpi/domain_start.h>

#define CREDITS_WANTED 4

static struct capops capops;

static size_t pool_bytes(const struct capops_config *config)
{
    return capops_queue_capacity(config) * sizeof(struct queued) +
           capops_inbox_capacity(config) * sizeof(struct message);
}

static bool queues_fit(const struct capops_config *config)
{
    return pool_bytes(config) <= BOOT_INFO->monitor_pool_bytes &&
           capops_inbox_capacity(config) <= BIT(BOOT_INFO->inbox_bits);
}

static void set_up(const struct domain_start *start)
{
    struct capops_config config = {
        .core = start->core_id,
        .core_count = (uint16_t)start->core_count,
        .credits = CREDITS_WANTED,
        .rounds = CAPOPS_ROUNDS_MAX,
        .directory_entries = DIRECTORY_ENTRIES_MAX,
        .broadcast = BOOT_INFO->options & BOOT_OPTION_BROADCAST,
        .homes = home_map_of(BOOT_INFO),
        .counters = status_of(start->core_id)->counters,
    };
    /* Halve the credits until the queues fit. Every monitor does the same sum, so each can size its
     * queues by its own credits. */
    while (!queues_fit(&config)) {
        config.rounds = config.credits /= 2;
        if (config.credits == 0)
            __builtin_trap();
    }
    struct message *own_cells = (struct message *)MONITOR_POOL_ADDRESS;
    transport_init(&config, own_cells);
    capops_init(&capops, &config, (struct queued *)(own_cells + capops_inbox_capacity(&config)));
}

/* Mark this home's free pages at boot. No other core can hold any of them yet, so whatever this
 * core does not hold is free. */
static void find_free_pages(struct address_range pages)
{
    struct monitor_request scan = {.kind = REQUEST_SCAN, .range = pages};
    while (scan.range.base < scan.range.end) {
        struct round_answer answer = {0};
        env_examine(&capops, &scan, NO_TICKET, &answer);
        for (unsigned i = 0; i < answer.gap_count; i++)
            env_set_free(&capops, page_run_range(scan.range.base, answer.gaps[i]), true);
        scan.range.base += (gensize_t)answer.examined << BASE_PAGE_BITS;
    }
}

static void find_free_memory(const struct home_range *range)
{
    for (struct address_range rest = home_range_extent(range); rest.base < rest.end;) {
        struct address_range stretch = rest;
        if (home_map_first_stretch(&capops.config.homes, range, &stretch) == capops.config.core)
            find_free_pages(stretch);
        rest.base = stretch.end;
    }
}

/* Only the own CPU driver adds events, between two instructions, so this needs no lock. */
static uint32_t take_events(void)
{
    uint32_t events = SHARED->pending;
    __asm__ volatile("andl %1, %0" : "+m"(SHARED->pending) : "r"(~events) : "memory", "cc");
    return events;
}

__attribute__((used, force_align_arg_pointer)) _Noreturn void
_start(const struct domain_start *start)
{
    set_up(start);
    for (unsigned i = 0; i < BOOT_INFO->home_range_count; i++) {
        if (!BOOT_INFO->home_ranges[i].is_device)
            find_free_memory(&BOOT_INFO->home_ranges[i]);
    }

    for (;;) {
        uint32_t events = take_events();
        if (events & PENDING_MONITOR)
            capops_kernel_signalled(&capops);
        if (events & PENDING_WAKEUP)
            capops_scan_due(&capops);
        capops_pump(&capops);
        struct message message;
        if (transport_receive(&message))
            capops_receive(&capops, message.sender, &message);
        else
            transport_wait(events & PENDING_DELIVERY || capops_is_expecting(&capops));
    }
}
