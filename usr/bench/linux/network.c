/* Driftfish's UDP echo and HTTP server, on Linux's sockets. */
#include "harness.h"

#include "../network/loaded.h"
#include <arpa/inet.h>
#include <net/if.h>
#include <sys/ioctl.h>

static void bring_card_up(void)
{
    struct ifreq request = {.ifr_name = "eth0"};
    int control = socket(AF_INET, SOCK_DGRAM, 0);
    if (!is_init_of_guest() || ioctl(control, SIOCGIFHWADDR, &request) < 0)
        leave_out_benchmark("it needs the load that `driftfish bench` makes on the host");
    struct sockaddr_in address = {.sin_family = AF_INET};
    memcpy(&address.sin_addr, &LOADED_MAC[2], sizeof address.sin_addr);
    memcpy(&request.ifr_addr, &address, sizeof address);
    CHECK(ioctl(control, SIOCSIFADDR, &request) == 0);
    request.ifr_flags = IFF_UP;
    CHECK(ioctl(control, SIOCSIFFLAGS, &request) == 0);
}

BENCHMARK_WITH(udp_echo, ONE_ROUND)
{
    bring_card_up();
    CHECK(serve_under_load("udp_echo"));
}

BENCHMARK_WITH(http_request, ONE_ROUND)
{
    bring_card_up();
    CHECK(serve_under_load("http_request"));
}
