/* One message each way. The same code runs over LMP on one core, and over UMP between two. */
#include "example.h"

#include <if/greeter_defs.h>

static void on_greet(struct greeter_binding *b, const char *name)
{
    printf("server: greeted by %s\n", name); /* the string lasts until the handler returns */
    must(b->tx_vtbl.welcome(b, NOP_CONT, disp_get_core_id()));
}

static errval_t on_client(void *st, struct greeter_binding *b)
{
    (void)st;
    b->rx_vtbl.greet = on_greet;
    return SYS_ERR_OK; /* an error would refuse the client */
}

static void on_welcome(struct greeter_binding *b, uint8_t core)
{
    (void)b;
    printf("client: welcomed from core %d\n", core);
    exit(EXIT_SUCCESS);
}

static void on_bound(void *st, errval_t err, struct greeter_binding *b)
{
    (void)st;
    must(err);
    b->rx_vtbl.welcome = on_welcome;
    must(b->tx_vtbl.greet(b, NOP_CONT, "the client"));
}

int main(int argc, char *argv[])
{
    struct waitset *ws = get_default_waitset();
    if (argc > 1)
        must(greeter_export(NULL, publish, on_client, ws, IDC_EXPORT_FLAGS_DEFAULT));
    else
        must(greeter_bind(start_server(argv[0]), on_bound, NULL, ws, IDC_BIND_FLAGS_DEFAULT));

    /* Every callback above runs from here. */
    messages_handler_loop();
}
