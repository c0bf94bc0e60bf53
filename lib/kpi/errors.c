/* The names and descriptions of error codes. */
#include <errors/errno.h>

#define DESCRIPTION(name, description) [name] = (description),
#define NAME(name, description) [name] = #name,
#define LOOK_UP(table, code, unknown) \
    ((char *)((code) < sizeof(table) / sizeof *(table) ? (table)[code] : (unknown)))

char *err_getstring(errval_t err)
{
    static const char *const descriptions[] = {ERR_CODE_TABLE(DESCRIPTION)};
    return LOOK_UP(descriptions, err_no(err), "Unknown error code");
}

char *err_getcode(errval_t err)
{
    static const char *const names[] = {ERR_CODE_TABLE(NAME)};
    return LOOK_UP(names, err_no(err), "UNKNOWN_ERR");
}
