/* The binding to the file server, made when a file is first needed, and the working directory. */
#include "../../barrelfish/chan/binding.h"
#include "files.h"

#include <barrelfish/nameservice_client.h>
#include <driftfish/files.h>
#include <driftfish/runtime.h>

struct thread_mutex libos_files_lock;
PER_CORE struct files_connection libos_files;

static errval_t bind_to_server(void)
{
    iref_t iref = system_service_iref(0, SERVICE_FILES);
    const char *name = getenv("DRIFTFISH_FILE_SERVER");
    errval_t err = name ? nameservice_lookup(name, &iref) : SYS_ERR_OK;
    void *head;
    if (err_is_ok(err))
        err = libos_bind_for_calls(&sys_files_flounder_interface, iref, NULL, &head);
    if (err_is_ok(err)) {
        sys_files_rpc_client_init(head);
        libos_files.server = head;
    }
    return err;
}

int libos_files_connect(void)
{
    if (likely(libos_files.page))
        return 0;
    if (!libos_files.server && err_is_fail(bind_to_server()))
        return -EIO;
    struct capref frame = NULL_CAP;
    if (err_is_fail(libos_files.server->rpc_tx_vtbl.attach(libos_files.server, &frame)))
        return -EIO;
    void *page;
    if (err_is_fail(vspace_map_one_frame(&page, BASE_PAGE_SIZE, frame, NULL, NULL))) {
        cap_destroy(frame);
        return -ENOMEM;
    }
    libos_files.page = page;
    return 0;
}

char *libos_files_directory(void)
{
    static char directory[FILES_PATH_BYTES];
    if (directory[0] == '\0') {
        const char *given = getenv("PWD");
        bool is_usable = given && given[0] == '/' && strlen(given) < sizeof directory;
        strlcpy(directory, is_usable ? given : "/", sizeof directory);
    }
    return directory;
}

int libos_files_put_path(const char *path, unsigned which)
{
    if (path == NULL || path[0] == '\0')
        return path ? -ENOENT : -EFAULT;
    int result = libos_files_connect();
    if (result < 0)
        return result;
    char *whole = libos_files.page->paths[which];
    size_t used = 0;
    if (path[0] != '/') {
        used = strlcpy(whole, libos_files_directory(), FILES_PATH_BYTES);
        if (whole[used - 1] != '/')
            whole[used++] = '/';
    }
    size_t bytes = strlen(path) + 1;
    if (bytes > FILES_PATH_BYTES - used)
        return -ENAMETOOLONG;
    memcpy(whole + used, path, bytes);
    return 0;
}

int64_t driftfish_files_count_operations(void)
{
    files_enter();
    int failed = libos_files_connect();
    return files_leave(failed ? failed : FILES_CALL(on_path, PATH_COUNT_OPERATIONS, 0, &result));
}
