/* Starts a copy of itself on every other core, and collects their exit statuses. */
#include <barrelfish/barrelfish.h>
#include <barrelfish/spawn_client.h>

int main(int argc, char *argv[])
{
    if (argc > 1)
        return 10 + disp_get_core_id();

    /* Each capability is the right to wait for, or to kill, one domain. */
    struct capref children[MAX_CPUS];
    coreid_t count;
    char *arguments[] = {argv[0], "child", NULL};
    errval_t err = spawn_program_on_all_cores(false, argv[0], arguments, NULL, SPAWN_FLAGS_DEFAULT,
                                              children, &count);
    if (err_is_fail(err))
        USER_PANIC_ERR(err, "cannot spawn");

    for (coreid_t i = 0; i < count; i++) {
        uint8_t status;
        err = spawn_wait(children[i], &status, false);
        if (err_is_fail(err))
            USER_PANIC_ERR(err, "cannot wait");
        printf("child %d ended with status %d\n", i + 1, status);
    }
    return EXIT_SUCCESS;
}
