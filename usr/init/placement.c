/* .placement is pairs of NUL-terminated strings: a server's name, and "all", "nodes", "sockets" or
 * the numbers of cores with commas between them. */
#include "placement.h"

#include "plan.h"

#include <barrelfish_kpi/bootinfo.h>
#include <driftfish/processor.h>
#include <driftfish/system/placement.h>

/* About what the instances of all servers take on one further core. */
#define BYTES_PER_CORE (1UL << 20)

/* By default they get a share of the memory beyond a small machine's; on request, more of all. */
#define SMALL_MACHINE_BYTES (64UL << 20)
#define DEFAULT_SHARE 8
#define REQUESTED_SHARE 4

static struct boot_info *const boot = (struct boot_info *)SYSTEM_AREA_ADDRESS;

static unsigned node_of(unsigned core)
{
    return boot->cores[core].node;
}

static unsigned socket_of(unsigned core)
{
    static uint32_t known[MAX_CPUS]; /* one more than the socket */
    struct driftfish_cpu cpu;
    if (known[core] == 0 && err_is_ok(driftfish_cpu_describe((coreid_t)core, &cpu)))
        known[core] = cpu.socket + 1;
    return known[core];
}

static struct core_set only(unsigned core)
{
    struct core_set cores = {0};
    core_set_add(&cores, core);
    return cores;
}

/* The first core of each group, and every `stride`th after it. */
static struct core_set spaced(unsigned (*group_of)(unsigned core), unsigned stride)
{
    struct core_set cores = {0};
    for (unsigned core = 0; core < boot->core_count; core++) {
        unsigned rank = 0;
        for (unsigned earlier = 0; stride > 1 && earlier < core; earlier++)
            rank += group_of(earlier) == group_of(core);
        if (rank % stride == 0)
            core_set_add(&cores, core);
    }
    return cores;
}

static struct core_set by_default(bool spreads)
{
    const gensize_t spare_bytes = boot->ram_bytes - MIN(boot->ram_bytes, SMALL_MACHINE_BYTES);
    const gensize_t further_cores = spreads ? spare_bytes / DEFAULT_SHARE / BYTES_PER_CORE : 0;
    for (unsigned stride = 1; further_cores > 0 && stride < 2 * boot->core_count; stride *= 2) {
        const struct core_set cores = spaced(node_of, stride);
        if (core_set_count(&cores) <= 1 + further_cores)
            return cores;
    }
    return only(0);
}

/* An image does not know its machine, so this may name cores that are not there. */
static struct core_set listed(const char *name, const char *list)
{
    struct core_set cores = {0};
    for (char *end;; list = end + 1) {
        const unsigned long core = strtoul(list, &end, 10);
        if (core >= boot->core_count) {
            printf("init: cannot place %s on core %lu: the last core is %u\n", name, core,
                   boot->core_count - 1);
            return cores;
        }
        core_set_add(&cores, core);
        if (*end != ',')
            return cores;
    }
}

/* Keep evenly spaced ones of more cores than there is memory for. */
static struct core_set affordable(const char *name, struct core_set wanted)
{
    const gensize_t most = 1 + boot->ram_bytes / REQUESTED_SHARE / BYTES_PER_CORE;
    const unsigned count = core_set_count(&wanted), stride = DIVIDE_ROUND_UP(count, most);
    unsigned rank = 0;
    FOR_EACH_CORE(core, &wanted)
    {
        if (rank++ % stride != 0)
            core_set_take(&wanted, core);
    }
    if (stride > 1)
        printf("init: there is memory for %s on only %u of its %u cores\n", name,
               core_set_count(&wanted), count);
    return wanted;
}

static struct core_set by_rule(const char *name, const char *rule)
{
    if (strcmp(rule, "all") == 0)
        return spaced(node_of, 1);
    if (strcmp(rule, "nodes") == 0)
        return spaced(node_of, MAX_CPUS);
    return strcmp(rule, "sockets") == 0 ? spaced(socket_of, MAX_CPUS) : listed(name, rule);
}

struct core_set placement_choose(const char *name, bool spreads)
{
    const char *rule = plan_find_placement(name);
    const struct core_set wanted = rule ? by_rule(name, rule) : (struct core_set){0};
    if (core_set_count(&wanted) == 0)
        return by_default(spreads);
    return spreads ? affordable(name, wanted) : only(core_set_next(&wanted, 0));
}

/* Lower is nearer: by node, then by socket, and then the next server below in number, so that
 * evenly spaced servers have as many cores each. */
static unsigned remoteness(unsigned client, unsigned server)
{
    const unsigned from = node_of(client), to = node_of(server);
    const unsigned nodes = from == to ? 0 : 1U + boot->node_distance[from][to];
    const unsigned sockets = socket_of(client) != socket_of(server);
    return (2 * nodes + sockets) * MAX_CPUS + (client + MAX_CPUS - server) % MAX_CPUS;
}

static coreid_t nearest(unsigned client, const struct core_set *serving)
{
    if (core_set_has(serving, client))
        return (coreid_t)client;
    unsigned best = core_set_next(serving, 0);
    FOR_EACH_CORE(core, serving)
    {
        if (core != best && remoteness(client, core) < remoteness(client, best))
            best = core;
    }
    return (coreid_t)best;
}

void placement_publish(enum system_service service, const struct core_set *serving)
{
    for (unsigned core = 0; core < boot->core_count; core++) {
        struct service_cores *servers = &boot->servers[core];
        servers->first[service] = (coreid_t)core_set_next(serving, 0);
        servers->nearest[service] = nearest(core, serving);
        if (servers->nearest[service] != servers->first[service])
            servers->unstarted |= BIT(service);
        servers->first[SERVICE_SCRAPS] = servers->first[SERVICE_CONSOLE];
    }
    driftfish_use_servers(&boot->servers[disp_get_core_id()]);
}
