/* The commands on files, and completion. */
#include "commands.h"
#include "editor.h"

#include <dirent.h>
#include <driftfish/census.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static int complain_about(const char *path)
{
    return complain("%s: %s", path, strerror(errno));
}

/* Apply `act`, which returns 0 or sets errno, to each argument, or to `fallback` if there is none.
 */
static int for_each_path(const struct command *command, const char *fallback, FILE *out,
                         int (*act)(const char *path, FILE *out))
{
    int status = EXIT_SUCCESS;
    for (int i = 1; i < command->argc || i == 1; i++) {
        const char *path = i < command->argc ? command->argv[i] : fallback;
        if (act(path, out) != 0)
            status = complain_about(path);
    }
    return status;
}

static bool is_own_name(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

static void print_entry(FILE *out, const struct stat *status, const char *name)
{
    if (S_ISDIR(status->st_mode))
        fprintf(out, "%10s %s/\n", "", name);
    else
        fprintf(out, "%10ld %s\n", (long)status->st_size, name);
}

static int list(const char *path, FILE *out)
{
    static char full[2 * SHELL_LINE_MAX];
    struct stat status;
    if (stat(path, &status) != 0)
        return -1;
    if (!S_ISDIR(status.st_mode)) {
        print_entry(out, &status, path);
        return 0;
    }
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        snprintf(full, sizeof full, "%s/%s", path, entry->d_name);
        if (!is_own_name(entry->d_name) && stat(full, &status) == 0)
            print_entry(out, &status, entry->d_name);
    }
    return folder ? closedir(folder) : -1;
}

int command_ls(const struct command *command, FILE *out)
{
    return for_each_path(command, ".", out, list);
}

/* Only as much as was there at the start, in case the output is the same file. */
static int print_file(const char *path, FILE *out)
{
    static char bytes[4096];
    struct stat status;
    FILE *in = stat(path, &status) == 0 ? fopen(path, "r") : NULL;
    if (in == NULL)
        return -1;
    size_t left = S_ISDIR(status.st_mode) ? 1 : (size_t)status.st_size;
    for (size_t count; left > 0 && (count = fread(bytes, 1, MIN(left, sizeof bytes), in)) > 0;
         left -= count)
        fwrite(bytes, 1, count, out);
    return ferror(in) | fclose(in);
}

int command_cat(const struct command *command, FILE *out)
{
    if (command->argc == 1 && command->input == NULL)
        return complain("cat needs a file");
    return for_each_path(command, command->input, out, print_file);
}

static int enter(const char *path, FILE *out)
{
    (void)out;
    return chdir(path);
}

int command_cd(const struct command *command, FILE *out)
{
    return for_each_path(command, "/", out, enter);
}

int command_pwd(const struct command *command, FILE *out)
{
    (void)command;
    static char path[SHELL_LINE_MAX];
    if (getcwd(path, sizeof path) == NULL)
        return complain_about(".");
    fprintf(out, "%s\n", path);
    return EXIT_SUCCESS;
}

static int make_folder(const char *path, FILE *out)
{
    (void)out;
    return mkdir(path, S_IRWXU);
}

int command_mkdir(const struct command *command, FILE *out)
{
    return for_each_path(command, "", out, make_folder);
}

static int remove_path(const char *path, FILE *out)
{
    (void)out;
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? rmdir(path) : unlink(path);
}

int command_rm(const struct command *command, FILE *out)
{
    return for_each_path(command, "", out, remove_path);
}

/* The archive also holds the system's own programs, and full names beside the short ones. */
void offer_programs(void (*offer)(const char *candidate))
{
    static const char own[] = " monitor init mem_serv spawnd ";
    char name[CENSUS_NAME_MAX], word[CENSUS_NAME_MAX + 2];
    for (uint32_t index = 0; err_is_ok(census_program(index, name)); index++) {
        snprintf(word, sizeof word, " %s ", name);
        if (name[0] != '.' && strchr(name, '/') == NULL && strstr(own, word) == NULL)
            offer(name);
    }
}

static void offer_paths(const char *word, void (*offer)(const char *candidate))
{
    static char path[2 * SHELL_LINE_MAX];
    const char *slash = strrchr(word, '/');
    int folder_length = slash ? (int)(slash + 1 - word) : 0;
    snprintf(path, sizeof path, "%.*s.", folder_length, word);
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        snprintf(path, sizeof path, "%.*s%s%s", folder_length, word, entry->d_name,
                 entry->d_type == DT_DIR ? "/" : "");
        if (!is_own_name(entry->d_name))
            offer(path);
    }
    if (folder)
        closedir(folder);
}

void complete_word(const char *word, bool is_first, void (*offer)(const char *candidate))
{
    if (!is_first) {
        offer_paths(word, offer);
        return;
    }
    for (const struct builtin *builtin = builtins; builtin->name; builtin++)
        offer(builtin->name);
    offer_programs(offer);
}
