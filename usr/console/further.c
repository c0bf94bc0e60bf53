/* A binding's state is the address that names its writer. */
#include "further.h"

#include "lines.h"
#include "uart.h"

#include <driftfish/binding.h>
#include <driftfish/system/placement.h>
#include <if/sys_console_defs.h>

static errval_t handle_write(struct sys_console_binding *b, const char *text, size_t length)
{
    lines_print((genpaddr_t)b->st, text, length);
    return SYS_ERR_OK;
}

static void drop_client(struct sys_console_binding *b, errval_t reason)
{
    (void)reason;
    b->control(b, IDC_CONTROL_TEARDOWN);
}

static errval_t admit_client(void *st, struct sys_console_binding *b)
{
    (void)st;
    b->st = (void *)flounder_peer_dispatcher(b);
    b->rpc_rx_vtbl.write_call = handle_write;
    b->error_handler = drop_client;
    return SYS_ERR_OK;
}

errval_t further_start(void)
{
    errval_t err = uart_share();
    if (err_is_fail(err))
        return err;
    return sys_console_export(NULL, NULL, admit_client, get_default_waitset(),
                              IDC_EXPORT_FLAG_SERVICE(SERVICE_CONSOLE));
}
