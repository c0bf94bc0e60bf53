/* Takes the stack's place in a system that was built without lwIP, so that programs still link. */
#include "socket.h"

errval_t libnet_stack_start(const struct stack_calls **calls)
{
    (void)calls;
    return NET_ERR_NO_STACK;
}
