/* Only the cells that change are drawn, and before the writer goes on, so that no drawing falls
 * into what it measures next. */
#include "display.h"

#include "output.h"
#include "terminal.h"
#include <barrelfish/barrelfish.h>
#include <barrelfish/deferred.h>
#include <barrelfish_kpi/screen.h>

#define PAGE_US 10000000
#define LATEST UINT64_MAX
#define INVERSE 0x80 /* in a cell of `shown`, where 0 is unknown */

static const struct boot_screen *screen;
static void *memory;
static struct terminal terminal;
static uint8_t *shown;
static uint64_t top = LATEST; /* the first line of an earlier page, which has a status row */
static struct deferred_event turning;
static bool turns_by_itself; /* other cores cannot cancel that event, so they clear this */

static uint64_t latest_top(void)
{
    return terminal.line < screen->rows ? 0 : terminal.line - screen->rows + 1;
}

static void show(unsigned row, unsigned column, char character, bool is_inverse)
{
    uint8_t *cell = &shown[row * screen->columns + column];
    uint8_t wanted = (uint8_t)character | (is_inverse ? INVERSE : 0);
    if (*cell != wanted)
        screen_draw(screen, memory, row, column, character,
                    is_inverse ? SCREEN_INVERSE : SCREEN_PLAIN);
    *cell = wanted;
}

static void show_status(unsigned row)
{
    char text[100];
    size_t length = (size_t)snprintf(
        text, sizeof text, " Lines %" PRIu64 " to %" PRIu64 " of %" PRIu64 ". PgUp and PgDn turn.",
        top + 1, top + row, terminal.line + 1);
    for (unsigned column = 0; column < screen->columns; column++)
        show(row, column, (char)(column < length ? text[column] : ' '), true);
}

static void redraw(unsigned first_row)
{
    const uint64_t first = top == LATEST ? latest_top() : top;
    const unsigned rows = screen->rows - (top != LATEST);
    if (first_row == 0) /* the CPU driver may have written there */
        memset(shown, 0, (size_t)SCREEN_ERROR_ROWS * screen->columns);
    for (unsigned row = first_row; row < rows; row++) {
        for (unsigned column = 0; column < screen->columns; column++) {
            show(row, column, terminal_cell(&terminal, first + row, column),
                 first + row == terminal.line && column == terminal.column);
        }
    }
    if (top != LATEST)
        show_status(rows);
}

errval_t display_start(const struct boot_screen *given, struct capref pages)
{
    size_t offset = given->base % BASE_PAGE_SIZE;
    size_t bytes = ROUND_UP(offset + (size_t)given->pitch * given->height, BASE_PAGE_SIZE);
    bool is_vga_text = given->pixel_bytes == 0;
    vregion_flags_t caching = is_vga_text ? VREGION_FLAGS_NOCACHE : VREGION_FLAGS_WRITE_COMBINING;
    errval_t err = vspace_map_one_frame_attr(&memory, bytes, pages,
                                             VREGION_FLAGS_READ_WRITE | caching, NULL, NULL);
    if (err_is_fail(err))
        return err;
    terminal.columns = given->columns;
    terminal.cells = calloc(TERMINAL_LINES + given->rows, given->columns);
    if (terminal.cells == NULL)
        return LIB_ERR_MALLOC_FAIL;
    shown = (uint8_t *)terminal.cells + (size_t)TERMINAL_LINES * given->columns;
    memory = (char *)memory + offset;
    screen = given;
    deferred_event_init(&turning);
    redraw(0);
    return SYS_ERR_OK;
}

void display_write(const char *text, size_t length)
{
    if (screen == NULL)
        return;
    const uint64_t old_top = top == LATEST ? latest_top() : LATEST, old_line = terminal.line;
    turns_by_itself = false;
    terminal_take(&terminal, text, length);
    top = LATEST;
    redraw(old_top == latest_top() ? (unsigned)(old_line - old_top) : 0);
}

void display_turn(int direction)
{
    if (screen == NULL)
        return;
    turns_by_itself = false;
    if (direction == 0)
        return;
    const uint64_t first = terminal_first_line(&terminal), step = screen->rows - 1;
    const uint64_t from = top == LATEST ? latest_top() : top;
    top = direction > 0 ? from + step : from - MIN(step, from - first);
    if (top >= latest_top())
        top = LATEST;
    redraw(0);
}

static void turn_onwards(void)
{
    if (top == LATEST) {
        top = terminal_first_line(&terminal);
        redraw(0);
    } else {
        display_turn(1);
    }
}

static void turn_by_itself(void *unused)
{
    (void)unused;
    output_lock();
    if (turns_by_itself) {
        turn_onwards();
        display_review();
    }
    output_unlock();
}

/* The latest page has the verdict, so it stays longest. */
void display_review(void)
{
    if (screen == NULL || latest_top() == 0)
        return;
    turns_by_itself = true;
    deferred_event_cancel(&turning);
    deferred_event_register(&turning, get_default_waitset(), top == LATEST ? 2 * PAGE_US : PAGE_US,
                            MKCLOSURE(turn_by_itself, NULL));
}
