/* Calls that block their thread until the server has answered. */
#include "example.h"

#include <driftfish/binding.h>
#include <if/calculator_defs.h>

/* The results are sent when this returns. An error becomes the call's instead. */
static errval_t divide(struct calculator_binding *b, uint32_t dividend, uint32_t divisor,
                       uint32_t *quotient, uint32_t *remainder)
{
    (void)b;
    if (divisor == 0)
        return ERR_INVALID_ARGS;
    *quotient = dividend / divisor;
    *remainder = dividend % divisor;
    return SYS_ERR_OK;
}

static errval_t on_client(void *st, struct calculator_binding *b)
{
    (void)st;
    b->rpc_rx_vtbl.divide_call = divide;
    return SYS_ERR_OK;
}

static void on_bound(void *st, errval_t err, struct calculator_binding *b)
{
    (void)st;
    must(err);
    calculator_rpc_client_init(b);
    flounder_set_timeout(b, 60000000); /* microseconds; by default a call waits for ever */

    uint32_t quotient, remainder;
    must(b->rpc_tx_vtbl.divide(b, 47, 5, &quotient, &remainder));
    printf("47 / 5 is %" PRIu32 ", remainder %" PRIu32 "\n", quotient, remainder);
    printf("47 / 0 is %s\n", err_getcode(b->rpc_tx_vtbl.divide(b, 47, 0, NULL, NULL)));
    exit(EXIT_SUCCESS);
}

int main(int argc, char *argv[])
{
    struct waitset *ws = get_default_waitset();
    if (argc > 1)
        must(calculator_export(NULL, publish, on_client, ws, IDC_EXPORT_FLAGS_DEFAULT));
    else
        must(calculator_bind(start_server(argv[0]), on_bound, NULL, ws, IDC_BIND_FLAGS_DEFAULT));
    messages_handler_loop();
}
