/* The suite's end of the collector. */
#include "collector.h"

#include "../harness.h"
#include <if/collector_defs.h>

static struct waitset waitset;
static bool is_exported;

static errval_t take_samples(struct collector_binding *b, const char *name, const char *unit,
                             const uint8_t *bytes, size_t size)
{
    (void)b;
    struct samples samples;
    if (name == NULL || unit == NULL || size != sizeof samples)
        return ERR_INVALID_ARGS;
    memcpy(&samples, bytes, size);
    if (samples.count < 1 || samples.count > SAMPLES)
        return ERR_INVALID_ARGS;
    suite_take_samples(name, &samples, unit);
    return SYS_ERR_OK;
}

static errval_t take_note(struct collector_binding *b, const char *text)
{
    (void)b;
    if (text == NULL)
        return ERR_INVALID_ARGS;
    suite_take_note(text);
    return SYS_ERR_OK;
}

static void dismiss(struct collector_binding *b, errval_t err)
{
    (void)err;
    b->control(b, IDC_CONTROL_TEARDOWN);
}

static errval_t admit(void *st, struct collector_binding *b)
{
    (void)st;
    b->rpc_rx_vtbl = (struct collector_rpc_rx_vtbl){take_samples, take_note};
    b->error_handler = dismiss;
    return SYS_ERR_OK;
}

static void publish(void *st, errval_t err, iref_t iref)
{
    (void)st;
    char text[16];
    MUST(err);
    snprintf(text, sizeof text, "%lu", (unsigned long)iref);
    MUST(setenv(COLLECTOR_VARIABLE, text, true) == 0 ? SYS_ERR_OK : LIB_ERR_MALLOC_FAIL);
    is_exported = true;
}

static int serve(void *unused)
{
    (void)unused;
    for (;;)
        MUST(event_dispatch(&waitset));
    return 0;
}

void collector_start(void)
{
    if (is_exported)
        return;
    waitset_init(&waitset);
    MUST(collector_export(NULL, publish, admit, &waitset, IDC_EXPORT_FLAGS_DEFAULT));
    while (!is_exported)
        MUST(event_dispatch(&waitset));
    MUST(thread_create(serve, NULL) ? SYS_ERR_OK : LIB_ERR_MALLOC_FAIL);
}
