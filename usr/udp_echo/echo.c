/* A datagram that cannot be sent back is lost, as it might have been on the way. */
#include "echo.h"

#include <netinet/in.h>
#include <sys/socket.h>

int echo_listen(uint16_t port)
{
    const struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    int bound = socket(AF_INET, SOCK_DGRAM, 0);
    if (bound < 0 || bind(bound, (const struct sockaddr *)&address, sizeof address) < 0)
        return -1;
    return bound;
}

void echo_serve(int socket)
{
    static char datagram[UINT16_MAX];
    for (;;) {
        struct sockaddr sender;
        socklen_t length = sizeof sender;
        ssize_t bytes = recvfrom(socket, datagram, sizeof datagram, 0, &sender, &length);
        if (bytes < 0)
            return;
        sendto(socket, datagram, (size_t)bytes, 0, &sender, length);
    }
}
