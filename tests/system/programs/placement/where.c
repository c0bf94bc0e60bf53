/* where SERVER: prints the core that serves each core, once a program there has used the server.
 * where starved: a core whose name server cannot start is served by the first, and tries again. */
#include "../check.h"

#include <barrelfish/nameservice_client.h>
#include <driftfish/system/placement.h>
#include <driftfish/system/runtime.h>
#include <sys/stat.h>

#define LINES 40

static int use_and_locate(const char *server)
{
    if (strcmp(server, "nameserver") == 0) {
        CHECK_OK(nameservice_register("where", 1));
        return iref_get_core(driftfish_running_service_iref(SERVICE_NAMES));
    }
    if (strcmp(server, "files") == 0) {
        CHECK(stat("/tmp", &(struct stat){0}) == 0);
        return iref_get_core(driftfish_running_service_iref(SERVICE_FILES));
    }
    if (strcmp(server, "devices") == 0)
        return iref_get_core(driftfish_service_iref(SERVICE_DEVICES));
    for (int line = 0; line < LINES; line++) {
        printf("%u ", disp_get_core_id());
        if (line % 7 == 0)
            CHECK(fflush(stdout) == 0);
        printf("%d\n", line);
    }
    return iref_get_core(driftfish_running_service_iref(SERVICE_CONSOLE));
}

static int locate_without_memory(void)
{
    static struct capref taken[4096];
    size_t count = 0;
    struct capref too_little = new_frame(96 * KIB);
    for (uint8_t bits = 24; bits >= BASE_PAGE_BITS; bits--) {
        while (count < ARRAY_LENGTH(taken) && err_is_ok(ram_alloc(&taken[count], bits)))
            count++;
    }
    CHECK_OK(cap_destroy(too_little));
    CHECK(iref_get_core(driftfish_service_iref(SERVICE_NAMES)) == 0);
    while (count > 0)
        CHECK_OK(cap_destroy(taken[--count]));
    return use_and_locate("nameserver");
}

int main(int argc, char **argv)
{
    if (argc == 3)
        return strcmp(argv[1], "starved") == 0 ? locate_without_memory() : use_and_locate(argv[1]);
    static uint8_t serving[MAX_CPUS];
    const unsigned cores = driftfish_domain_start()->core_count;
    for (unsigned core = 0; core < cores; core++) {
        struct capref child;
        CHECK_OK(spawn_program(core, "where", (char *[]){"where", argv[1], "child", NULL}, NULL,
                               SPAWN_FLAGS_DEFAULT, &child));
        serving[core] = status_of(child);
    }
    for (unsigned core = 0; core < cores; core++)
        printf("%u%c", serving[core], core + 1 < cores ? ' ' : '\n');
    return 0;
}
