/* The benchmarks udp_echo and http_request, of which the argument names one. */
#include "../harness.h"
#include "loaded.h"

#include <driftfish/nic.h>

static bool has_loaded_card(void)
{
    struct nic_queue *queue = NULL;
    bool has_it = err_is_ok(nic_open(0, 0, &queue)) &&
                  memcmp(nic_get_info(queue)->mac, LOADED_MAC, NIC_MAC_BYTES) == 0;
    nic_close(queue);
    return has_it;
}

int main(int argc, char *argv[])
{
    if (!has_loaded_card())
        leave_out_benchmark("it needs the load that `driftfish bench` makes on the host");
    return argc == 2 && serve_under_load(argv[1]) ? EXIT_SUCCESS : EXIT_FAILURE;
}
