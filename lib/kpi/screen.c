/* A character as VGA text, or as pixels. */
#include <barrelfish_kpi/screen.h>

#define FONT_WIDTH 8

static void put_pixel(volatile uint8_t *at, unsigned bytes, uint32_t colour)
{
    if (bytes == sizeof colour) {
        *(volatile uint32_t *)at = colour;
        return;
    }
    for (unsigned i = 0; i < bytes; i++)
        at[i] = (uint8_t)(colour >> 8 * i);
}

static void draw_glyph(const struct boot_screen *screen, uint8_t *corner, const uint8_t *glyph,
                       enum screen_style style)
{
    const uint32_t white = screen->red | screen->green | screen->blue;
    const uint32_t ink = style == SCREEN_INVERSE ? 0 : white;
    const uint32_t paper = style == SCREEN_ALARM ? screen->red : ink ^ white;
    const unsigned scale = screen->scale, bytes = screen->pixel_bytes;
    for (size_t y = 0; y < (size_t)BOOT_FONT_HEIGHT * scale; y++) {
        uint8_t *at = corner + y * screen->pitch;
        for (unsigned bits = glyph[y / scale], bit = 1U << (FONT_WIDTH - 1); bit != 0; bit >>= 1) {
            for (unsigned i = 0; i < scale; i++, at += bytes)
                put_pixel(at, bytes, bits & bit ? ink : paper);
        }
    }
}

void screen_draw(const struct boot_screen *screen, void *memory, unsigned row, unsigned column,
                 char character, enum screen_style style)
{
    static const uint16_t attributes[] = {
        [SCREEN_PLAIN] = 0x0700, [SCREEN_INVERSE] = 0x7000, [SCREEN_ALARM] = 0x4f00};
    if (row >= screen->rows || column >= screen->columns)
        return;
    uint8_t code = character >= ' ' && character <= '~' ? (uint8_t)character : '?';
    if (screen->pixel_bytes == 0) {
        ((volatile uint16_t *)memory)[row * screen->columns + column] = attributes[style] | code;
        return;
    }
    size_t y = (size_t)row * BOOT_FONT_HEIGHT * screen->scale;
    size_t x = (size_t)column * FONT_WIDTH * screen->scale;
    draw_glyph(screen, (uint8_t *)memory + y * screen->pitch + x * screen->pixel_bytes,
               screen->font[code - BOOT_FONT_FIRST], style);
}
