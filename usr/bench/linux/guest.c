/* Being the init of the guest that tools/driftfish/bench/linux.py boots. */
#include "harness.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>

#define WORDS_MAX 256

static void mount_on(const char *folder, const char *kind)
{
    mkdir(folder, 0755);
    CHECK(mount(kind, folder, kind, 0, NULL) == 0);
}

/* Their names sort each after those that it needs. */
static void load_modules(void)
{
    glob_t found = {0};
    glob("/*.ko", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        int file = open(found.gl_pathv[i], O_RDONLY);
        CHECK(syscall(SYS_finit_module, file, "", 0) == 0);
        close(file);
    }
    globfree(&found);
}

char **guest_start(int *argc)
{
    static char *words[WORDS_MAX + 1];
    mount_on("/proc", "proc");
    mount_on("/sys", "sysfs");
    mount_on("/dev", "devtmpfs");
    mount_on("/dev/shm", "tmpfs");
    mount_on("/tmp", "tmpfs");
    load_modules();

    FILE *file = fopen("/arguments", "r");
    CHECK(file != NULL);
    for (*argc = 0; *argc < WORDS_MAX && fscanf(file, "%ms", &words[*argc]) == 1;)
        ++*argc;
    fclose(file);
    return words;
}

void guest_stop(void)
{
    fflush(stdout);
    tcdrain(STDOUT_FILENO);
    int log_level = open("/proc/sys/kernel/printk", O_WRONLY);
    CHECK(write(log_level, "0", 1) == 1); /* or the kernel would announce it */
    reboot(RB_AUTOBOOT);                  /* which ends QEMU */
    _exit(EXIT_FAILURE);
}
