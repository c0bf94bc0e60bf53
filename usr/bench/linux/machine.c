/* The facts that a log begins with, and the choice of processors. */
#include "harness.h"

#include <glob.h>
#include <sched.h>
#include <sys/utsname.h>

#define LINE_BYTES 256

struct place {
    int socket, core;
};

static cpu_set_t allowed;
static int own_core;

static void read_line(const char *path, char line[LINE_BYTES])
{
    FILE *file = fopen(path, "r");
    if (file == NULL || fgets(line, LINE_BYTES, file) == NULL)
        strcpy(line, "unknown"); // NOLINT(clang-analyzer-security.insecureAPI.strcpy): it fits
    line[strcspn(line, "\n")] = '\0';
    if (file)
        fclose(file);
}

static int topology_number(int core, const char *name, int fallback)
{
    char path[LINE_BYTES], line[LINE_BYTES], *end;
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/%s", core, name);
    read_line(path, line);
    long number = strtol(line, &end, 10);
    return end == line ? fallback : (int)number;
}

static struct place place_of(int core)
{
    return (struct place){topology_number(core, "physical_package_id", 0),
                          topology_number(core, "core_id", core)};
}

static enum placement placement_of(struct place a, struct place b)
{
    if (a.socket != b.socket)
        return OTHER_SOCKET;
    return a.core == b.core ? SIBLING_THREAD : SAME_SOCKET;
}

void pin_to(int core)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(core, &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
}

unsigned unpin(void)
{
    CHECK(sched_setaffinity(0, sizeof allowed, &allowed) == 0);
    return (unsigned)CPU_COUNT(&allowed);
}

int nth_core(unsigned place)
{
    int core = 0;
    while (!CPU_ISSET(core, &allowed) || place-- > 0)
        core++;
    return core;
}

void machine_start(void)
{
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    own_core = nth_core(0);
    pin_to(own_core);
}

int system_partner(enum placement placement)
{
    const struct place own = place_of(own_core);
    for (int core = own_core + 1; core < CPU_SETSIZE; core++) {
        if (CPU_ISSET(core, &allowed) && placement_of(own, place_of(core)) == placement)
            return core;
    }
    return -1;
}

static void log_topology(void)
{
    static struct place places[CPU_SETSIZE];
    int sockets = 0, cores = 0, threads = 0;
    for (int core = 0; core < CPU_SETSIZE; core++) {
        if (!CPU_ISSET(core, &allowed))
            continue;
        bool is_new_socket = true, is_new_core = true;
        places[threads] = place_of(core);
        for (int earlier = 0; earlier < threads; earlier++) {
            is_new_socket &= placement_of(places[threads], places[earlier]) == OTHER_SOCKET;
            is_new_core &= placement_of(places[threads], places[earlier]) != SIBLING_THREAD;
        }
        sockets += is_new_socket, cores += is_new_core, threads++;
    }
    glob_t nodes = {0};
    glob("/sys/devices/system/node/node[0-9]*", 0, NULL, &nodes);
    log_record("fact topology sockets=%d cores=%d threads=%d nodes=%zu", sockets, cores, threads,
               nodes.gl_pathc ? nodes.gl_pathc : 1);
    globfree(&nodes);
}

void system_describe(void)
{
    struct utsname names;
    char line[LINE_BYTES];
    CHECK(uname(&names) == 0);
    log_record("fact system linux");
    log_record("fact commit %s %s", names.release, names.version);
    log_topology();
    log_record("fact memory_mib %ld", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) >> 20);
    /* The rest of the command line may name disks and hosts, and a log gets passed around. */
    read_line("/proc/cmdline", line);
    log_record("fact mitigations %s", strstr(line, "mitigations=off") ? "off" : "on");
}
