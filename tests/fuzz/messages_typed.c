/* Handlers that use every byte of their arguments, as an application may. */
#include "messages.h"

#include <if/varied_defs.h>

static bool is_boolean(const bool *flag)
{
    return *(const uint8_t *)flag <= 1;
}

static void check_record(const varied_record_t *record)
{
    REQUIRE(is_boolean(&record->flag) && (unsigned)record->colour <= varied_blue);
    for (size_t row = 0; row < ARRAY_LENGTH(record->grid); row++) {
        for (size_t column = 0; column < ARRAY_LENGTH(record->grid[row]); column++)
            REQUIRE(is_boolean(&record->grid[row][column]));
    }
}

static void paint(struct varied_binding *b, varied_colour_t colour, bool is_wet)
{
    (void)b;
    REQUIRE((unsigned)colour <= varied_blue && is_boolean(&is_wet));
}

static void store(struct varied_binding *b, varied_record_t first, const varied_record_t *more,
                  size_t count)
{
    (void)b;
    REQUIRE(count <= 4);
    check_record(&first);
    for (size_t i = 0; i < count; i++) {
        check_record(&more[i]);
        REACHED("a buffer of structures");
    }
}

static void post(struct varied_binding *b, varied_parcel_t parcel, const char *note,
                 struct capref stamp)
{
    (void)b, (void)stamp;
    REQUIRE(note == NULL || strlen(note) < 5);
    for (size_t i = 0; i < ARRAY_LENGTH(parcel.labels); i++)
        REQUIRE(parcel.labels[i] == NULL || strlen(parcel.labels[i]) < 4096);
}

static errval_t echo(struct varied_binding *b, const char *text, const uint16_t *numbers,
                     size_t count, char *same_text, uint16_t *same_numbers, size_t *same_count)
{
    (void)b;
    if (text)
        memcpy(same_text, text, strlen(text) + 1);
    memcpy(same_numbers, numbers, count * sizeof *numbers);
    *same_count = count;
    REACHED("a served call");
    return SYS_ERR_OK;
}

void typed_install(void *head)
{
    struct varied_binding *b = head;
    b->rx_vtbl.paint = paint;
    b->rx_vtbl.store = store;
    b->rx_vtbl.post = post;
    b->rx_vtbl.echo_call = NULL;
    b->rpc_rx_vtbl.echo_call = echo;
}
