/* Changes of names that meet each other on different cores. */
#include "crew.h"

#include <dirent.h>

#define ROUNDS 60U

static bool exists(const char *path)
{
    const bool is_found = access(path, F_OK) == 0;
    CHECK(is_found || errno == ENOENT);
    return is_found;
}

static void save(const char *path, const char *text)
{
    CHECK(close(create_file(path, text)) == 0);
}

static void make_folder(const char *path)
{
    CHECK(mkdir(path, 0755) == 0);
}

/* All call this with the result of a call, which must have failed with `refusal` if at all. Returns
 * how many succeeded. */
static unsigned count_winners(int result, int refusal)
{
    static bool has_won[CREW_MAX];
    CHECK(result >= 0 || errno == refusal);
    has_won[disp_get_core_id()] = result >= 0;
    crew_meet();
    unsigned winners = 0;
    for (unsigned core = 0; core < crew_size; core++)
        winners += has_won[core];
    crew_meet();
    return winners;
}

static void replace_or_read(unsigned core)
{
    for (unsigned round = 1; round <= ROUNDS; round++) {
        if (core == round % crew_size)
            save("/drafts/next", PATH("%u", round));
        crew_race();
        if (core == round % crew_size)
            CHECK(rename("/drafts/next", "/published/current") == 0);
        for (unsigned long version = round - 1; version < round;) {
            char text[16] = "";
            int file = open("/published/current", O_RDONLY);
            CHECK(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
            version = strtoul(text, NULL, 10);
            CHECK(version == round - 1 || version == round);
        }
        crew_meet();
    }
}

static void a_replaced_file_is_never_absent(void)
{
    make_folder("/drafts");
    make_folder("/published");
    save("/published/current", "0");
    crew_run(replace_or_read);
}

static void move_or_watch(unsigned core)
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        const char *old = PATH("/side%u/%u", round % 2, round);
        const char *new = PATH("/side%u/%u", (round + 1) % 2, round + 1);
        crew_race();
        if (core == round % crew_size)
            CHECK(rename(old, new) == 0);
        const bool watches_old = (core + round / 2) % 2;
        while (watches_old ? exists(old) : !exists(new))
            continue;
        CHECK(watches_old ? exists(new) : !exists(old));
    }
}

static void a_moved_file_has_one_name(void)
{
    make_folder("/side0");
    make_folder("/side1");
    save("/side0/0", "");
    crew_run(move_or_watch);
}

static void contend_for_a_name(unsigned core)
{
    const char *own = PATH("/claims%u/taken", core);
    make_folder(PATH("/claims%u", core));
    for (unsigned round = 0; round < ROUNDS / 2; round++) {
        crew_race();
        int file = open("/tmp/prize", O_WRONLY | O_CREAT | O_EXCL, 0644);
        CHECK(count_winners(file, EEXIST) == 1 && (file < 0 || close(file) == 0));
        crew_race();
        int result = (core + round) % 3 ? rename("/tmp/prize", own) : unlink("/tmp/prize");
        CHECK(count_winners(result, ENOENT) == 1);
        CHECK((unlink(own) == 0) == (result == 0 && (core + round) % 3));
    }
}

static void one_core_gets_a_name(void)
{
    crew_run(contend_for_a_name);
}

/* Two cores move their folders deep into each other's. If both did, those would be a loop. */
static void move_into_neighbour(unsigned core)
{
    const unsigned next = (core + 1) % 2;
    const char *own = PATH("/ring%u/top", core), *inside = PATH("/ring%u/top/a/b/guest", next);
    const bool moves = core < 2;
    for (const char *const *rest = (const char *[]){"", "/top", "/top/a", "/top/a/b", NULL};
         moves && *rest; rest++)
        make_folder(PATH("/ring%u%s", core, *rest));
    for (unsigned round = 0; round < 2 * ROUNDS; round++) {
        crew_race();
        errno = ENOENT;
        int result = moves ? rename(own, inside) : -1;
        if (result < 0 && errno == EINVAL) /* it had found its way before the other's move */
            errno = ENOENT;
        CHECK(count_winners(result, ENOENT) == 1);
        CHECK(result < 0 || rename(inside, own) == 0);
    }
}

static void crossing_moves_make_no_loop(void)
{
    crew_run(move_into_neighbour);
    CHECK(exists("/ring0/top/a/b/../../../../ring1/top/a/b"));
}

static int fill_doomed(unsigned round, const char *path)
{
    const char *own = PATH("/tmp/own%u", disp_get_core_id());
    switch (round % 3) {
    case 0:
        return mkdir(path, 0755);
    case 1:
        return link(own, path);
    default: {
        int file = open(path, O_WRONLY | O_CREAT, 0644);
        return file < 0 ? file : close(file);
    }
    }
}

static void remove_or_fill(unsigned core)
{
    static bool is_removed;
    const char *path = PATH("/tmp/doomed/%u", core);
    save(PATH("/tmp/own%u", core), "");
    for (unsigned round = 0; round < 2 * ROUNDS; round++) {
        const bool removes = core == round % crew_size, fills = core == (round + 1) % crew_size;
        if (removes)
            CHECK(mkdir("/tmp/doomed", 0755) == 0 || !is_removed);
        crew_race();
        errno = ENOENT;
        int result = removes ? rmdir("/tmp/doomed") : fills ? fill_doomed(round, path) : -1;
        if (removes)
            is_removed = result == 0;
        CHECK(count_winners(result, removes ? ENOTEMPTY : ENOENT) == 1);
        CHECK(!fills || is_removed || remove(path) == 0);
        crew_meet();
    }
}

static void a_folder_is_removed_or_filled(void)
{
    crew_run(remove_or_fill);
}

/* Returns how many others it has. */
static unsigned check_lasting_names(void)
{
    unsigned lasting = 0, others = 0;
    DIR *stream = opendir("/crowded");
    CHECK(stream);
    for (const struct dirent *entry; (entry = readdir(stream));) {
        if (entry->d_name[0] == 'l')
            CHECK(strcmp(entry->d_name, PATH("lasting%u", lasting++)) == 0);
        else
            others += entry->d_name[0] != '.';
    }
    CHECK(lasting == 2 * ROUNDS && closedir(stream) == 0);
    return others;
}

static void crowd_a_folder(unsigned core)
{
    crew_race();
    for (unsigned i = 0; i < ROUNDS; i++) {
        save(PATH("/crowded/%u.%u", core, i), PATH("%u", i));
        if (i % 2)
            CHECK(unlink(PATH("/crowded/%u.%u", core, i - 1)) == 0);
        if (i % 16 == core)
            check_lasting_names();
    }
    crew_meet();
    for (unsigned i = 1; i < ROUNDS; i += 2)
        CHECK(file_holds(PATH("/crowded/%u.%u", (core + 1) % crew_size, i), PATH("%u", i)));
}

/* The folder is given more stripes meanwhile. */
static void a_crowded_folder_loses_no_name(void)
{
    make_folder("/crowded");
    for (unsigned i = 0; i < 2 * ROUNDS; i++)
        save(PATH("/crowded/lasting%u", i), "");
    crew_run(crowd_a_folder);
    CHECK(check_lasting_names() == crew_size * ROUNDS / 2);
}

static void change_and_see_the_time(unsigned core)
{
    for (unsigned round = 0; round < crew_size; round++) {
        struct stat before, after;
        CHECK(stat("/timed", &before) == 0);
        crew_meet();
        if (core == round)
            make_folder(PATH("/timed/%u", round));
        crew_meet();
        CHECK(stat("/timed", &after) == 0);
        CHECK(memcmp(&before.st_mtim, &after.st_mtim, sizeof after.st_mtim) != 0);
    }
}

static void a_folders_time_shows_each_change(void)
{
    make_folder("/timed");
    crew_run(change_and_see_the_time);
}

int main(void)
{
    crew_prepare();
    RUN(a_replaced_file_is_never_absent);
    RUN(a_moved_file_has_one_name);
    RUN(one_core_gets_a_name);
    RUN(crossing_moves_make_no_loop);
    RUN(a_folder_is_removed_or_filled);
    RUN(a_crowded_folder_loses_no_name);
    RUN(a_folders_time_shows_each_change);
    return all_passed();
}
