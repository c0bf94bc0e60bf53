/* Maps the frame that it is sent, and writes to it when asked. It is never told of the revoke. */
#include "guest.h"

#include <barrelfish/except.h>
#include <barrelfish/nameservice_client.h>
#include <if/tour_defs.h>
#include <setjmp.h>

static void *page;
static jmp_buf before_write;

static void on_fault(enum exception_type type, int subtype, void *address,
                     arch_registers_state_t *registers)
{
    (void)registers;
    assert(type == EXCEPT_PAGEFAULT && subtype == PAGEFLT_WRITE);
    assert(ROUND_DOWN((lvaddr_t)address, BASE_PAGE_SIZE) == (lvaddr_t)page);
    longjmp(before_write, 1);
}

static errval_t serve_map(struct tour_binding *binding, struct capref frame)
{
    (void)binding;
    return vspace_map_one_frame(&page, BASE_PAGE_SIZE, frame, NULL, NULL);
}

static errval_t serve_write(struct tour_binding *binding, bool *faulted)
{
    (void)binding;
    *faulted = true;
    if (setjmp(before_write) == 0) {
        ((volatile uint32_t *)page)[disp_get_core_id()] = SIGNATURE(disp_get_core_id());
        *faulted = false;
    }
    return SYS_ERR_OK;
}

static void on_tour_over(struct tour_binding *binding, errval_t err)
{
    (void)binding, (void)err;
    exit(EXIT_SUCCESS);
}

static errval_t on_connected(void *name, struct tour_binding *binding)
{
    (void)name;
    binding->rpc_rx_vtbl.map_call = serve_map;
    binding->rpc_rx_vtbl.write_call = serve_write;
    binding->error_handler = on_tour_over;
    return SYS_ERR_OK;
}

static void on_exported(void *name, errval_t err, iref_t iref)
{
    MUST(err);
    MUST(nameservice_register(name, iref));
}

void guest_main(char *name)
{
    MUST(thread_set_exception_handler(on_fault, NULL, NULL, NULL, NULL, NULL));
    MUST(tour_export(name, on_exported, on_connected, get_default_waitset(),
                     IDC_EXPORT_FLAGS_DEFAULT));
    messages_handler_loop();
}
