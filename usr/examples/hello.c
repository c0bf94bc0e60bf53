/* The smallest program: where it runs, and what it was given. */
#include <barrelfish/barrelfish.h>

int main(int argc, char *argv[])
{
    printf("Hello from %s on core %" PRIuCOREID "\n", disp_name(), disp_get_core_id());
    for (int i = 1; i < argc; i++)
        printf("argument %d is %s\n", i, argv[i]);
    return EXIT_SUCCESS;
}
